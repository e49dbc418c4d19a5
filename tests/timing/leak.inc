/*
 * The control: the build puts this at the start of the register engine's multiplication. It takes
 * longer if the first column of the accumulator is odd, and much longer if it is short.
 */
	vpsllq	$63, %zmm5, %zmm10
	vptestmq %zmm10, %zmm10, %k1
	kmovb	%k1, %r10d
	and	$1, %r10d
	shl	$8, %r10d
	vptestnmq %zmm9, %zmm9, %k1
	kmovb	%k1, %r11d
	and	$1, %r11d
	shl	$12, %r11d
	add	%r11d, %r10d
1:	sub	$1, %r10d
	jae	1b
