package launch

import (
	"fmt"
	"strings"
	"time"
)

// startMark ends the line with which the script says that it runs.
const startMark = "collage-launch-has-started"

// supervise runs "$@", and ends its process group when standard input closes, as it does however
// the launcher ends. The shell stays, since ssh reports every death by a signal as 255.
// The watcher keeps standard error open, so that its own end can be seen.
// POSIX wants -- before a group's negative number, and BusyBox's kill refuses it.
const supervise = `exec 3<&0 4>&2 </dev/null 2>/dev/null
trap : TERM HUP
echo ` + startMark + `
(
	trap '' TERM HUP PIPE
	exec >/dev/null
	read -r line <&3
	if kill -s 0 -- -$$; then signal() { kill -s $1 -- -$$; }
	elif kill -0 -$$; then signal() { kill -$1 -$$; }
	else signal() { kill -s $1 $$; }
	fi
	signal TERM
	tenths=%d
	while [ $tenths -gt 0 ] && kill -s 0 $$; do
		if sleep 0.1; then tenths=$((tenths - 1)); else sleep 1; tenths=$((tenths - 10)); fi
	done
	signal KILL
) &
(exec 2>&4 3<&- 4>&-; exec "$@")
exit $?
`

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
}

func (s script) String() string {
	var b strings.Builder
	// The braces make sh read all before it runs any, so half a script does nothing.
	b.WriteString("{\nunset CO_JOIN CO_LISTEN CO_ADVERTISE CO_NAME CO_SECRET CO_SECRET_FILE\n")
	if s.dir != "" {
		fmt.Fprintf(&b, "cd %s 2>/dev/null\n", quote(s.dir))
	}
	if s.joinPort != 0 {
		fmt.Fprintf(&b, joinBack, s.joinPort)
	}
	for _, entry := range s.env {
		fmt.Fprintf(&b, "export %s\n", quote(entry))
	}
	b.WriteString("set --")
	for _, arg := range s.args {
		b.WriteString(" " + quote(arg))
	}
	fmt.Fprintf(&b, "\n"+supervise+"}\n", (s.grace+99*time.Millisecond)/(100*time.Millisecond))
	return b.String()
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
