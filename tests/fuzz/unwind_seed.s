# Unwind entries of each kind that needs a program: a realigned stack, a PLT stub, a signal frame and a loop.
	.text
simple:
	.cfi_startproc
	push %rbp
	.cfi_def_cfa_offset 16
	.cfi_offset rbp, -16
	.cfi_remember_state
	mov %rsp, %rbp
	.cfi_def_cfa_register rbp
	call realigned
	.cfi_restore_state
	call *%rax
	.cfi_endproc

realigned:
	.cfi_startproc
	.cfi_escape 0x0f, 3, 0x76, 8, 0x06	# The CFA is at rbp + 8.
	.cfi_escape 0x10, 6, 2, 0x76, 0		# rbp is at rbp.
	call stub
	.cfi_register rbx, rax
	ret
	.cfi_endproc

stub:
	.cfi_startproc
	.cfi_escape 0x0f, 11, 0x77, 8, 0x80, 0, 0x3f, 0x1a, 0x3b, 0x2a, 0x33, 0x24, 0x22
	.fill 16, 1, 0x90
	.cfi_endproc

restorer:
	.cfi_startproc simple
	.cfi_signal_frame
	.cfi_escape 0x0f, 3, 0x77, 16, 0x06	# The CFA is at rsp + 16.
	.cfi_escape 0x10, 16, 2, 0x77, 8	# rip is at rsp + 8.
	.cfi_escape 0x16, 7, 2, 0x77, 32	# rsp is rsp + 32.
	mov $15, %rax
	syscall
	.cfi_endproc

endless:
	.cfi_startproc
	.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff	# The CFA's expression jumps to itself.
	.fill 4, 1, 0x90
	.cfi_endproc

root:
	.cfi_startproc
	.cfi_undefined rip
	call simple
	hlt
	.cfi_endproc

	.section .note.GNU-stack
