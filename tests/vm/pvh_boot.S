/*
 * A boot sector for Bochs. It copies its whole disk to RAM at BASE and enters the kernel by the PVH
 * protocol: flat 32-bit protected mode, with EBX at a struct hvm_start_info. That spares the
 * emulator a boot loader and the decompression.
 */
#define ATA_DATA 0x1f0
#define ATA_COUNT 0x1f2
#define ATA_STATUS 0x1f7
#define SECTOR 0x7c00
#define AT(label) (SECTOR + label - start)

	.code16
start:	cli
	in	$0x92, %al
	or	$2, %al			/* opens the A20 gate */
	out	%al, $0x92
	xor	%ax, %ax
	mov	%ax, %ds
	lgdt	AT(table)
	mov	$1, %eax
	mov	%eax, %cr0
	ljmp	$8, $AT(flat)

	.code32
flat:	mov	$16, %eax
	mov	%eax, %ds
	mov	%eax, %es
	mov	%eax, %ss
	cld
	mov	$BASE, %edi
	mov	$0xe0000000, %ebx	/* the first drive, by block address, from sector 0 */

read_256_sectors:
	mov	$ATA_COUNT, %dx
	xor	%al, %al
	out	%al, %dx
	mov	%ebx, %eax
	.rept 4
	inc	%dx
	out	%al, %dx
	shr	$8, %eax
	.endr
	inc	%dx
	mov	$0x20, %al		/* READ SECTORS */
	out	%al, %dx
read_sector:
	mov	$ATA_STATUS, %dx
	in	%dx, %al
	and	$0x88, %al
	cmp	$0x08, %al		/* not busy, and data is ready */
	jne	read_sector
	mov	$ATA_DATA, %dx
	mov	$256, %ecx
	rep insw
	inc	%ebx
	test	%bl, %bl
	jnz	read_sector
	cmp	$END, %edi
	jb	read_256_sectors

	mov	$START_INFO, %ebx
	mov	$ENTRY, %eax
	jmp	*%eax

	/* The null descriptor's place holds the table's own size and address. */
table:	.word	3 * 8 - 1
	.long	AT(table)
	.word	0
	.quad	0x00cf9b000000ffff	/* code */
	.quad	0x00cf93000000ffff	/* data */

	.org	510
	.word	0xaa55
