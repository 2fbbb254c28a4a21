package launch

import (
	"fmt"
	"strings"
	"time"
)

// startMark ends the line with which the script says that it runs.
const startMark = "collage-launch-has-started"

// runAndWatch runs "$@", and ends its process group when standard input closes, as it does however
// the launcher ends. The shell stays, since ssh reports every death by a signal as 255.
// The watcher keeps standard error open, so that its own end can be seen.
// POSIX wants -- before a group's negative number, and BusyBox's kill refuses it.
const runAndWatch = `exec 3<&0 4>&2 </dev/null 2>/dev/null
trap : TERM HUP
echo ` + startMark + `
(
	trap '' TERM HUP PIPE USR1
	exec >/dev/null
	stop() {
		if kill -s 0 -- -$$; then signal() { kill -s $1 -- -$$; }
		elif kill -0 -$$; then signal() { kill -$1 -$$; }
		else signal() { kill -s $1 $$; }
		fi
		signal TERM
		tenths=%d
		while [ $tenths -gt 0 ] && kill -s 0 $$; do
			if sleep 0.1; then tenths=$((tenths - 1)); else sleep 1; tenths=$((tenths - 10)); fi
		done
		[ -z "$collage_private" ] || rm -r "$collage_private"
		signal KILL
	}
%s	stop
) &
(exec 2>&4 3<&- 4>&-; exec "$@")
exit $?
`

const awaitEnd = "\tread -r line <&3\n"

// A supervised script gets a line each second, which is the secret as a format for printf.
const takeHeartbeats = `	last=
	while read -r line <&3; do
		[ -z "$collage_timer" ] || kill -s USR1 $collage_timer
		if [ "$line" != "$last" ] && [ -n "$collage_private" ]; then
			(umask 077; printf "$line" >"$collage_private/new") && mv -f "$collage_private/new" "$collage_private/secret" && last=$line
		fi
	done
	[ -z "$collage_timer" ] || kill -s KILL $collage_timer
`

// A host that is cut off ends its process before ssh gives up, after 15 s, and the launcher starts another.
const timeSilence = `	(
		silent=0
		trap 'silent=0' USR1
		while [ $silent -lt 10 ]; do sleep 1; silent=$((silent + 1)); done
		stop
	) &
	collage_timer=$!
`

// keepSecret prefers a file system in memory.
const keepSecret = `collage_private=$(mktemp -d /dev/shm/collage.XXXXXXXX 2>/dev/null || mktemp -d) || exit
(umask 077; printf %%s %s >"$collage_private/secret") || exit
export CO_SECRET_FILE="$collage_private/secret"
`

func heartbeat(secret string) string {
	var line strings.Builder
	for _, b := range []byte(secret) {
		fmt.Fprintf(&line, `\%03o`, b)
	}
	return line.String() + "\n"
}

// joinBack points a remote process at the address that its ssh connection came from.
const joinBack = `CO_JOIN=${SSH_CONNECTION%%%% *}
case $CO_JOIN in
'') echo 'SSH_CONNECTION is not set: give the launcher an address to listen on' >&2; exit 1 ;;
127.* | ::1) export CO_LISTEN=tcp://:0 ;;
esac
case $CO_JOIN in *:*) CO_JOIN="[$CO_JOIN]" ;; esac
export CO_JOIN="tcp://$CO_JOIN:%d"
`

// A script is all that a host is told. It goes to sh on standard input, so neither a login
// shell's quoting nor a command line ever sees the arguments and the secret.
type script struct {
	dir      string // entered if the host has it
	joinPort int    // for joinBack; 0 if env has CO_JOIN
	env      []string
	args     []string
	grace    time.Duration

	supervised, remote bool
	multicast, secret  string // of a supervised one
}

func (s script) String() string {
	var b strings.Builder
	// The braces make sh read all before it runs any, so half a script does nothing.
	b.WriteString("{\nunset CO_JOIN CO_LISTEN CO_ADVERTISE CO_NAME CO_SECRET CO_SECRET_FILE collage_private collage_timer\n")
	if s.dir != "" {
		fmt.Fprintf(&b, "cd %s 2>/dev/null\n", quote(s.dir))
	}
	if s.joinPort != 0 {
		fmt.Fprintf(&b, joinBack, s.joinPort)
	}
	for _, entry := range s.env {
		fmt.Fprintf(&b, "export %s\n", quote(entry))
	}
	if s.multicast != "" {
		fmt.Fprintf(&b, "export CO_LISTEN=\"$CO_LISTEN\",%s\n", quote(s.multicast))
	}
	if s.secret != "" {
		fmt.Fprintf(&b, keepSecret, quote(s.secret))
	}
	watch := awaitEnd
	if s.supervised && s.remote {
		watch = timeSilence + takeHeartbeats
	} else if s.supervised {
		watch = takeHeartbeats
	}
	b.WriteString("set --")
	for _, arg := range s.args {
		b.WriteString(" " + quote(arg))
	}
	fmt.Fprintf(&b, "\n"+runAndWatch+"}\n", (s.grace+99*time.Millisecond)/(100*time.Millisecond), watch)
	return b.String()
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
