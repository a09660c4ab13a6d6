smolder-addr2line(1) "Smolder"

# NAME

smolder-addr2line - turn addresses into functions, files and lines

# SYNOPSIS

*smolder-addr2line* [OPTION...] [ADDRESS...]

# DESCRIPTION

It takes the options of GNU *addr2line*(1) and gives the same output, so jeprof, pprof and perf can use
it. It acts the same through any link whose name ends in *addr2line*. *-b*, *-r* and *-R* change nothing.

An ADDRESS is in hex, or is SYMBOL+OFFSET. With none, they are read from standard input, and each answer
is flushed before it waits for more.

# OPTIONS
; options smolder addr2line: Options
; options smolder addr2line: Debug files

# USE FROM OTHER TOOLS

```
jeprof --tools=addr2line:$(command -v smolder-addr2line),/usr/bin/ PROGRAM HEAP_DUMP

mkdir -p ~/smolder-tools && ln -s $(command -v smolder) ~/smolder-tools/addr2line
PATH=~/smolder-tools:$PATH perf script --inline
PATH=~/smolder-tools $(command -v pprof) -tools ~/smolder-tools,nm:/usr/bin,objdump:/usr/bin PROGRAM PROFILE
```

pprof prefers *llvm-symbolizer* if that is on its PATH, and *go tool pprof* has its own.

# DIFFERENCES FROM GNU AND LLVM

- A clone such as *work.constprop.0* is *work*. LLVM keeps the suffix.
- A C function with several symbols has its name in DWARF. LLVM takes the last symbol, or a label in
  assembly.
- In C++ or Rust, such a function has its last symbol. GNU takes the name in DWARF.
- An inlined C++ function with no mangled name has its own name. GNU may name its caller.
- A PLT entry is *NAME@plt*. The others give no function.
- Padding and variables have no function. GNU names the symbol before.
- Code that the linker dropped is ignored. LLVM 14 may give its lines.
- In DWARF 5, a header's lines are in that header. For some, GNU 2.40 names the file that includes it.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers to ask for debug files.

# EXAMPLES

Show where *main* is in a program built with *-g*:

	smolder-addr2line -f -i -e a.out main+0

# SEE ALSO

*smolder*(1), and _/usr/share/doc/smolder/docs/symbols.md_.
