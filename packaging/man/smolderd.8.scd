smolderd(8) "Smolder"

# NAME

smolderd - always-on sampling profiler

# SYNOPSIS

*smolderd* [TARGET] [OPTION...]

# DESCRIPTION

It samples the whole system, or a target, all the time: its use of CPUs, and what its threads wait for.
It keeps a history for *smolder query* and *smolder why*, saves incidents of high load, pressure,
throttling and OOM kills, and serves profiles and a web page over HTTP.
_smolder.service_ runs it as the user *smolder*.

Profiles reveal what every user is running. The socket and the history admit root and the group
*smolder*. TCP is off by default, and any address but loopback needs a token.

# OPTIONS

Each long option is also a key of the config file, as in *retain = 3d*. A *#* or *;* begins a comment
at the start of a line or after a space. A value may be quoted, and an unknown key is an error. Flags
win, and a target among them replaces the file's.

## Target
; options smolderd: Target

*--unit* and *--comm* follow restarts, and *--pid* does not. When its processes have exited, their
history is still served.

## Sampling
; options smolderd: Sampling
; options smolderd: Names

## History
; options smolderd: History

*--window* is from 100ms to 10m, and windows end on round times. *--waits* is from 0.1 to 100.

The unit can write only to its default folders. To move *--state-dir* or *--socket*, add
*ReadWritePaths=* with *systemctl edit smolder*.

## Incidents
; options smolderd: Incidents

Every window must stay above a threshold for *--incident-hold*, and fall below it before it counts
again. An OOM kill needs no hold, but within *--incident-gap* it is only counted. High load keeps the
gap only from other incidents of load.

With a target narrower than the host, pressure counts only as far as the target waits too. For I/O and
memory, that needs *--waits*. Where samples were lost, load is the kernel's count. A window that lost
most of its samples fires only if the one before did too.

## Serving
; options smolderd: Serving

*--listen* also takes *[::1]:4747*, and port 0 for a free one.

## Pushing
; options smolderd: Pushing

## Other
; options smolderd: Other

# SIGNALS

*SIGHUP*
	Reads the config and token files again, as *systemctl reload smolder* does. If they are bad, it logs
	why and changes nothing. The same holds if they change *state-dir*, *socket*, *listen*, *debug-dir*
	or *vmlinux*, which take a restart.

*SIGTERM*, *SIGINT*
	Saves the open window and exits.

# FILES

_/etc/smolder/smolder.conf_
	Settings. It need not exist.

_/var/lib/smolder_
	History and incidents. CPU time is at the top, and waits and counters in subfolders.
	Each _.smol_ file can be copied off and drawn with *smolder render*.

_/run/smolder/smolder.sock_
	HTTP, with the routes */debug/pprof/profile*, */v1/profile*, */v1/timeline*, */v1/why*,
	*/v1/incident*, */v1/status*, */metrics*, */healthz* and the page at */*.

_/run/smolder/smolder.sock.unsaved_, _/run/smolder/smolder.sock.STREAM.unsaved_
	Windows that history has refused, as on a full disk. The next start takes them over.

_/run/smolder/smolder.sock.bookmark_
	The target's CPU time at the last saved window, from which the next start counts what a crash lost.

# EXIT STATUS

0 after a signal. 1 for failure, as when another daemon has the folder or the socket. 2 for bad
settings, which systemd does not retry.

# EXAMPLES

See how it is doing:

	smolder status++
journalctl -u smolder

Fetch the last minute as a flame graph:

	curl --unix-socket /run/smolder/smolder.sock 'http://localhost/v1/profile?since=1m&format=svg'

# SEE ALSO

*smolder*(1), and _/usr/share/doc/smolder/docs/daemon.md_.
