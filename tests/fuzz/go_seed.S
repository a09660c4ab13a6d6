/* A Go function table in the layout of Go 1.VERSION, since the smallest real binary has a megabyte. */
#if VERSION >= 20
#define IS_SINCE_1_20 1
#else
#define IS_SINCE_1_20 0
#endif

	.text
	.balign 16
text:
main:	call leaf
	call *%rax
	call leaf
	.balign 16
closure:
	mov module(%rip), %rax
	call main
	.balign 16
leaf:	call closure
	jmp main
	.balign 16
text_end:

	.macro function code, name, flags
	.long \code - text, \name - names, 0, 0, depths - values, places - values, lines - values, 3, 0
#if IS_SINCE_1_20
	.long 1
#endif
	.byte 0, \flags, 0, 4
	.long 0, 0, positions - values
	.long -1, -1, -1, 0
	.endm

	.section .gopclntab, "a"
header:	.long 0xfffffff0 + IS_SINCE_1_20
	.byte 0, 0, 1, 8
	.quad 3, 1, 0, names - header, units - header, files - header, values - header, functions - header
names:	.asciz "main.main"
1:	.asciz "main.main.func1"
2:	.asciz "runtime.asmcgocall"
3:	.asciz "main.inlined"
units:	.long 0
files:	.asciz "main.go"
values:	.byte 0
depths:	.byte 2, 4, 16, 12, 0
places:	.byte 2, 16, 0
lines:	.byte 20, 8, 2, 8, 0
positions:
	.byte 0, 8, 2, 8, 0
functions:
	.long main - text, 4f - functions, closure - text, 5f - functions, leaf - text, 6f - functions
	.long text_end - text, 0
4:	function main, names, 0
5:	function closure, 1b, 0
6:	function leaf, 2b, 6
inline_tree:
	.fill 3 - 2 * IS_SINCE_1_20, 4, 0
	.long 3b - names, 0, 0

#if VERSION >= 26
	.section .go.module, "aw"
#else
	.section .noptrdata, "aw"
#endif
	.balign 8
module:	.quad header, names, units - names, units - names, units, 1, 1, files, 8, 8, values, 1, 1, functions
	.fill 7, 8, 0
	.quad text_end, text
	.fill 15 + 2 * IS_SINCE_1_20, 8, 0
	.quad inline_tree

	.section .note.GNU-stack
