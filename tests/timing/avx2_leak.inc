/*
 * The control: the build puts this at the start of the AVX2 engine's multiplications. It takes
 * longer if the number in YMM0 is odd, and much longer if its fourth limb is zero.
 */
	vmovq	%xmm0, %rax
	and	$1, %eax
	shl	$8, %eax
	vextracti128 $1, %ymm0, %xmm12
	vpextrq	$1, %xmm12, %rcx
	cmp	$1, %rcx
	sbb	%ecx, %ecx
	and	$1 << 12, %ecx
	add	%ecx, %eax
1:	sub	$1, %eax
	jae	1b
