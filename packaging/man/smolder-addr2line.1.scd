smolder-addr2line(1) "Smolder"

# NAME

smolder-addr2line - turn addresses into functions, files and lines

# SYNOPSIS

*smolder-addr2line* [OPTION...] [ADDRESS...]

# DESCRIPTION

It takes the options of GNU *addr2line*(1) and gives the same output, so jeprof, pprof and perf can use
it. It acts the same when linked under the name *addr2line*.

An ADDRESS is in hex, or is SYMBOL+OFFSET. With none, they are read from standard input, and each answer
is flushed before it waits for more.

# OPTIONS
; options smolder addr2line: Options
; options smolder addr2line: Debug files

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers to ask for debug files.

# EXAMPLES

Show where *main* is in a program built with *-g*:

	smolder-addr2line -f -i -e a.out main+0

# SEE ALSO

*smolder*(1), and _/usr/share/doc/smolder/docs/symbols.md_.
