smolder(1) "Smolder"

# NAME

smolder - sampling profiler with whole stacks and flame graphs

# SYNOPSIS

*smolder record* [TARGET] [KIND] [*-F* HZ] [*-d* DURATION] [VIEW] [OUTPUT] [[*--*] COMMAND...]++
*smolder query* [RANGE] [VIEW] [OUTPUT]++
*smolder why* [RANGE | BEFORE AFTER] [VIEW] [OUTPUT]++
*smolder timeline* [FILE | RANGE] [*--metric* NAME] [*--step* DURATION] [VIEW] [*--format json*]++
*smolder annotate* FUNCTION [FILE | RANGE] [*--asm*] [*--source-dir* DIR] [VIEW]++
*smolder top* [TARGET | FILE] [*--interval* DURATION] [VIEW]++
*smolder status* [*--format json*]++
*smolder render* [FILE...] [INPUT] [RANGE] [DRAWING] [VIEW] [OUTPUT]++
*smolder collapse* [FILE...] [INPUT]++
*smolder diff* BEFORE AFTER [*-n*] [*-s*] [RANGE] [VIEW] [OUTPUT]++
*smolder addr2line* [OPTION...] [ADDRESS...]++
*smolder doctor*

# DESCRIPTION

Smolder shows which code is using the CPU, waiting or leaking memory. It walks whole stacks, from a
thread's first function into the kernel, even when nothing was built with frame pointers. Every
profile says how many samples were lost, throttled, truncated or nameless, and what to do about it.

Data goes to standard output. Progress, warnings and errors go to standard error.

# COMMANDS

## record

Samples a command, some processes or the whole system. It ends after *-d*, when the command or target
exits, or on SIGINT, SIGTERM or SIGHUP, and always writes what it has. A command that is still running
then gets SIGTERM, and five seconds to obey. Beside another target, a command only sets how long to
record. With no *-o* it writes _flamegraph.svg_ and _profile.smol_, and keeps the previous pair as
_.old_. Without a KIND it measures CPU time.
; options smolder record: Sampling
; options smolder record: Names

## query

Shows what *smolderd*(8) sampled in a range of time, by default the last five minutes. TARGET options
filter the samples. There, *-p* leaves a process's descendants out, unless given *--children*.
With *--off-cpu* or *--wall* it shows waits, which are estimates from samples of each thread's state.
*top* takes both too.
; options smolder query: Kind
; options smolder query: Range
; options smolder query: Source

## why

Ranks what changed: what uses more CPU, who waits for what, who is throttled, who took the CPU, whose
memory grows, and since when. It finds when things changed, even if that is over, and compares that time
with the stretch before it. Or else it compares two files. It takes the sources and filters of *query*.
In history it also finds the calls in which a thread stalls, with their length and period.
; options smolder why: Period

## timeline

Draws a metric over time, with a line for each step, from a file or from the sources of *query*. With
*--focus* it also lists when the matching functions ran, to the millisecond where samples have times.
It fits the terminal or *COLUMNS*, and draws in ASCII unless the locale is UTF-8.
; options smolder timeline: Chart

## annotate

Shows a function's source, with each line's share of the function's total. _self_ includes inlined
calls, and _total_ all calls. FUNCTION may leave out its scope, arguments and file. It reads FILE, or
takes the ranges, sources and filters of *query*. Instructions need a recording, and the binary that
ran: if that has moved, name it with *--binary*, or its folder with *--debug-dir*. If several functions
fit the name equally, or none, it lists names and exits with 1.
; options smolder annotate: Listing

## top

Shows the hot functions as they are now, or browses a file. It uses the daemon if one is running, and
otherwise samples by itself. The daemon gives the whole windows that the last interval touches, with the
target as a filter. *--by* chooses what counts as a process, and shares are of the CPU time that passes
the filters. Arrows or *j* and *k* move, Enter shows callers, *f* filters by label, */* searches and *q*
quits. In a pipe it prints the top 20 at each interval.
; options smolder top: Refreshing

## status

Shows what the daemon samples, how far back its history goes, how good it is, and what it costs.
Counters run from the daemon's start, and notes are the latest window's. All but disk use are of CPU
samples. Memory is the summed PSS of the daemon and its helpers, with the kernel's rings for CPU samples
apart.

## render

Adds up profiles from files or standard input, and draws them as SVG on standard output. It reads
folded stacks, pprof, _.smol_, _perf.data_, JFR, the profiles of jemalloc and gperftools, V8's
_.cpuprofile_, the JSON of speedscope and the Firefox Profiler, and the output of perf script, DTrace,
SystemTap, bpftrace, pmcstat, jstack, gdb, Instruments, VTune and Visual Studio, plain or gzipped.
Recordings, JFR, JSON and perf's samples have times, so *render* and *diff* can take an exact part of them.
; options smolder render: Range

## collapse

Reads what *render* reads, and writes sorted folded stacks.

## diff

Compares two profiles. It writes each stack with both its counts, or a graph in which red grew and blue
shrank.
; options smolder diff: Comparison

## addr2line

See *smolder-addr2line*(1).

## doctor

Checks privileges, sysctls and limits, and says how to mend each shortfall.

# TARGET
; options smolder record: Target

*-p*, *-t* and *--comm* add up, and may be repeated. *-p* takes kernel threads too, and wins over *-a*.
A cgroup, unit or container can be narrowed by *--comm*, but not combined with *-p* or *-t*. A unit is
followed across restarts.

# KIND
; options smolder record: Kind

*-F* has no effect on *--off-cpu*.

*--heap* follows glibc, musl, jemalloc, tcmalloc and mimalloc, and names an allocator that it does not
understand. *--value mapped_space* shows the anonymous mappings that were made outside the allocator.
The heading sets both beside the growth in resident memory.

# VIEW
; options smolder record: View

With *--only*, repeating a key means either, and different keys mean both. *cpu* also takes a list, such
as *0-3,8*, and *ancestors* holds up to 16 pids, nearest first. A sample lacks the labels that do not
apply to it, so *--only 'softirq=\*'* keeps those with that label, and *--only softirq=* the others,
which *--by softirq* puts under *[no softirq]*.

*--focus* and *--ignore* may be repeated. They take PCRE2 patterns, which also match as plain text, as
*foo(int)* does. An invalid one, such as *operator[]*, needs backslashes. They see full names without
*\_[k]*, before *--stacks* and *--no-inline* cut the stack, and do not see the roots from *--by*.

*--stacks* keeps the total. A sample with nothing left counts for its root, or else for *[user]* or
*[kernel]*.

# OUTPUT
; options smolder record: Output

*--open* uses *$BROWSER* or *xdg-open*, as the user who typed *sudo*, and writes to *$TMPDIR* if no
output is a graph.

An unwritable path is refused before recording starts. A file is written beside its place and then
renamed, so its folder must be writable, and a failure leaves the old one whole. Links and modes are
kept, and FIFOs and devices are written in place. If an output of *record* fails, the others are still
written, and the recording is saved in the first of *$TMPDIR*, _/var/tmp_, _/tmp_, _/dev/shm_ and the
current folder that has room, or else as folded stacks on standard error.

# INPUT
; options smolder collapse: Input
; options smolder collapse: Stacks

Events are never mixed: without *--event-filter*, perf's or pmcstat's first is read, and a warning lists
the others. *cycles* also matches *cycles:ppp*. *--pid* and *--tid* make the root *comm-PID* or
*comm-PID/TID*, and need *perf script -F +pid*. *--lines* needs *-F +srcline*, and *--addrs* gives
*[libz.so.1 <4e20>]*. A gzipped or piped _perf.data_ is first copied to *$TMPDIR*.

In jstack's output, a thread counts if it is RUNNABLE, and not waiting in native code such as epoll.
*--state* adds BLOCKED, WAITING, TIMED\_WAITING or NETWORK, and may be repeated.

# DRAWING

These are the flags of flamegraph.pl. They also work on *record*, *query* and *diff*. On *render* and
*diff* they may be abbreviated, though Smolder's own flags never are.
; options smolder render: Drawing

*--colors hot* gives the classic look. The palettes have flamegraph.pl's hues, but not its exact shades.
*--flamechart* orders a recording's windows, but not the samples within them. *--encoding* must extend
ASCII.

A *--nameattr* file, in UTF-8 or UTF-16, has a line for each function: its name, then KEY=VALUE pairs,
with tabs between them. The keys are *title*, *href*, *target*, *id*, *class*, *g\_extra* and
*a\_extra*. The last two become markup, so use only files that you trust. Ctrl-click follows an *href*.
There and in _./palette.map_, *read\_[k]* names the kernel's *read*.

# VALUES

A DURATION is seconds, or is like *500ms*, *5m*, *1h30m* or *7d*. A size is like *512M* or *2G*, and
is binary.

A TIME is local unless it ends in *Z*, *UTC* or an offset. It takes these forms:

*now*, *10m*, *-10m*, *'10m ago'*, *600*
	That long ago.

*03:12*, *03:12:30.25*
	The most recent one. In *--until*, the first one after *--since*.

*'yesterday 03:12'*, *today*
	On that day, by default at midnight.

*'2026-12-25 03:12:00'*, *2026-12-25T03:12:00Z*, *@1798168320*
	That moment.

*--since* defaults to five minutes before the end. A range of history rounds out to whole windows,
unless a TIME has a fraction, as in *03:12:05.25*.

# ENVIRONMENT

*SMOLDER_SOCKET*
	The daemon's socket, if not _/run/smolder/smolder.sock_.

*DEBUGINFOD_URLS*
	Servers to ask for debug files and source.

*NO_COLOR*
	Turns colour off.

*SMOLDER_BPF_LOG*
	Shows why the kernel refused a BPF program.

# EXIT STATUS

0 for success, 1 for failure and 2 for bad usage. With a launched command it is the command's, unless
the profile could not be written.

# EXAMPLES

Draw one command, or ten seconds of the whole system:

	smolder record -- gzip -k LARGE\_FILE++
smolder record -a -d 10

Find out why ksoftirqd is hot:

	smolder record -d 10 --only context=softirq --by softirq,cpu

See where process 812 waits, and what it leaks:

	smolder record --off-cpu -p 812 -d 30 --by state++
smolder record --heap -p 812 -d 30 -o leaks.txt

Ask the daemon:

	smolder query --since 1m -o now.svg++
smolder why

Draw a recording again, and compare two:

	smolder render profile.smol -o profile.html++
smolder diff profile.smol.old profile.smol -o diff.svg

# SEE ALSO

*smolderd*(8), *smolder-addr2line*(1), and the manual in _/usr/share/doc/smolder_.
