/*
 * The control: the build puts this at the start of the AVX-512 engine's multiplications. It takes
 * longer if the first column of the accumulator is odd, and much longer if it is short.
 */
	vpsllq	$63, %zmm5, %zmm10
	vptestmq %zmm10, %zmm10, %k1
	kmovb	%k1, %eax
	and	$1, %eax
	shl	$8, %eax
	vptestnmq %zmm9, %zmm9, %k1
	kmovb	%k1, %ecx
	and	$1, %ecx
	shl	$12, %ecx
	add	%ecx, %eax
1:	sub	$1, %eax
	jae	1b
