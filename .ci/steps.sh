# shellcheck shell=bash
# The machinery of .ci/run: timed steps, background jobs and the summary.

scratch=$(mktemp -d) || exit
trap 'rm -rf "$scratch"' EXIT
declare -A job_ids
summary=() failures=0

# step NAME COMMAND... runs a command, and records its time and outcome.
step() {
	local name=$1 start=$SECONDS outcome=ok line
	shift
	echo "=== $name: $*"
	"$@" || outcome=FAILED failures=$((failures + 1))
	printf -v line '%-6s %4d s  %s' "$outcome" $((SECONDS - start)) "$name"
	summary+=("$line")
	echo "=== $line"
}

# background NAME COMMAND... starts a job, for a later `step NAME await NAME`.
background() {
	"${@:2}" >"$scratch/$1.log" 2>&1 </dev/null &
	job_ids[$1]=$!
}

# idly COMMAND... runs a command or a function at the lowest priority.
idly() (
	renice -n 19 -p "$BASHPID" >/dev/null && "$@"
)

# await NAME waits for a job, and shows the end of its output if it failed.
await() {
	local id=${job_ids[$1]}
	unset "job_ids[$1]"
	wait "$id" && return
	tail -n 40 "$scratch/$1.log"
	return 1
}

# each_module COMMAND... runs a command in the library's module and in that of the benchmarks.
each_module() {
	local dir status=0
	for dir in . bench; do
		(cd "$dir" && "$@") || status=1
	done
	return $status
}

# no_skips ARG... is go test for tests that skip without a program, a device or
# root. It fails if any of them skips, or if none runs.
no_skips() {
	local log=$scratch/no_skips.log
	go test "$@" -v -count=1 >"$log" 2>&1
	local status=$?
	grep -v '^=== ' "$log"
	((status == 0)) || return 1
	if grep -q '^ *--- SKIP' "$log" || ! grep -q '^--- PASS' "$log"; then
		echo 'these tests must run here, but some were skipped or none was found'
		return 1
	fi
}

# finish prints the summary and exits.
finish() {
	local name
	for name in "${!job_ids[@]}"; do
		step "$name" await "$name"
	done
	printf '%s\n' '' "${summary[@]}" "$failures of ${#summary[@]} steps failed, in $SECONDS s"
	exit $((failures > 0))
}
