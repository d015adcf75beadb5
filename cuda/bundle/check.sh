#!/usr/bin/env bash
# Checks Gauntlet on this machine's GPU, and leaves its logs in one archive. It needs
# NVIDIA's driver and cuBLAS, and uses PyTorch and compute-sanitizer if it finds them.
#
#   ./check.sh [selftest|limits|experiments|benchmark|sanitizer|table2]...
#
# DEVICE (cuda), PYTHON (python3), RESULTS (results, beside this file) and MINUTES (9) may be set.

# The steps are functions that are called by name.
# shellcheck disable=SC2329

# Each step runs in a shell of its own, which inherits every variable and function.
set -auo pipefail

here=$(cd "$(dirname "$0")" && pwd)
device=${DEVICE:-cuda}
python=${PYTHON:-python3}
archive=${RESULTS:-$here/results}/gauntlet-check.tar.gz
minutes=${MINUTES:-9}

steps=(selftest limits experiments benchmark sanitizer table2)
# The most seconds that a step gets out of 9 minutes. The last has only what others leave.
declare -A limit=([selftest]=90 [limits]=60 [experiments]=60 [benchmark]=210 [sanitizer]=120 [table2]=180)
# What a step returns if it could not check everything.
incomplete=77

facts() {
	local fact
	for fact in 'date -u' 'uname -a' 'cat /etc/os-release' 'getconf GNU_LIBC_VERSION' lscpu 'free -h' nvidia-smi 'nvidia-smi -q'; do
		echo "== $fact"
		# shellcheck disable=SC2086
		timeout 10 $fact
	done
	echo "== gauntlet" && cat "$here/build.txt" && "$bin/gauntlet" --version
}

selftest() {
	LD_DEBUG=libs LD_DEBUG_OUTPUT=$work/loader "$bin/gauntlet" selftest --device "$device"
	local status=$?
	sed -n 's/.*calling init: \(.*libcu.*\)/loaded \1/p' "$work"/loader.*
	return "$status"
}

# Offsets beyond 32 bits, work that takes several launches, and threads. The test of
# the registers' budgets needs a checkout, and no GPU.
limits() {
	cd "$bin" && ./cuda.test -test.v -test.skip 'Conformance|Emulator|Budgets'
}

# outcomes FLAG... prints the name, the final accuracy and the model's hash of each run of a sweep.
outcomes() {
	local dir run
	dir=$(mktemp -d -p "$work")/sweep
	"$bin/gauntlet" sweep "$here/experiments.yaml" --out "$dir" "$@" >&2 || return
	for run in "$dir"/runs/*; do
		awk -v run="${run##*/}" -F '[":, ]+' '{ value[$2] = $3 } END { print run, value["final_accuracy"], value["model_sha256"] }' "$run/summary.json"
	done
}

experiments() {
	outcomes --device cpu >"$work/cpu" && outcomes --device "$device" --jobs 1 >"$work/alone" &&
		outcomes --device "$device" --jobs 4 >"$work/together" || return
	paste "$work"/{cpu,alone,together} | awk '
		{ print $1 ": accuracy " $2 " on the CPU and " $5 " on the GPU" }
		NF != 9 || $6 != $9 { print "  it gave another model when it shared the GPU"; failed = 1 }
		!($2 > 0 && ($2 - $5) ^ 2 <= 0.03 ^ 2) { print "  they are more than 3 points apart"; failed = 1 }
		END { exit failed || NR == 0 }'
}

bench() {
	"$bin/bench" -device "$device" -peer "$here/peer" -table2 "$here/table2.yaml" "$@"
}

# The sections with a target come first.
benchmark() {
	local sections=(gpu rounds fedavg sweep models alexnet kernels)
	if "$python" -c 'import sys, numpy, torch; sys.exit(not torch.cuda.is_available())'; then
		bench -python "$python" "${sections[@]}"
	else
		echo "$python has no PyTorch that can use the GPU, so Gauntlet is timed alone"
		bench -python '' "${sections[@]}" && return "$incomplete"
	fi
}

table2() {
	bench table2
}

sanitizer() {
	local program tool kernel option=--kernel-name ours=() status=0
	local -A job
	program=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) ||
		{ echo "skipped: compute-sanitizer is not installed" && return "$incomplete"; }
	"$program" --version
	[[ $("$program" --help) == *"$option "* ]] || option=--kernel-regex
	while read -r kernel; do ours+=("$option" "kne=$kernel"); done <"$here/kernels.txt"
	# Some calls fail on purpose, such as an allocation that is too large.
	local sanitize=("$program" --error-exitcode 1 --report-api-errors no --print-limit 20)
	# This test opens the GPU and launches nothing, so a failure is not a kernel's.
	"${sanitize[@]}" "${ours[@]}" "$bin/cuda.test" -test.run ClosedDevice ||
		{ echo "skipped: compute-sanitizer cannot run on this machine" && return "$incomplete"; }
	for tool in memcheck racecheck synccheck initcheck; do
		# initcheck has to see what cuBLAS writes. The suite leaves those cases to the end.
		[[ $tool == initcheck ]] && ours=()
		timeout --foreground --kill-after 2 "$((allowed > SECONDS + 6 ? allowed - SECONDS - 5 : 1))" "${sanitize[@]}" --tool "$tool" "${ours[@]}" \
			"$bin/gauntlet" selftest --once --device "$device" >"$logs/$tool.log" 2>&1 &
		job[$tool]=$!
	done
	for tool in "${!job[@]}"; do
		wait "${job[$tool]}"
		case $? in
		0) grep -q ' cases passed on ' "$logs/$tool.log" && echo "$tool: clean" && continue ;;
		124 | 137)
			# Every report gives the place where it happened.
			if ! grep -Eq '^=+ .* at ' "$logs/$tool.log"; then
				echo "$tool: out of time, with nothing found so far" && grep '^selftest' "$logs/$tool.log" | tail -n 1
				((status)) || status=$incomplete
				continue
			fi
			;;
		esac
		echo "$tool: failed" && head -n 30 "$logs/$tool.log"
		status=1
	done
	return "$status"
}

# pack replaces the archive in one step, so that there is a whole one however this script ends.
pack() {
	# A log that grows while it is read gives the status 1.
	tar -C "$work" -czf "$archive.new" --warning=no-file-changed "${logs##*/}"
	(($? < 2)) && mv "$archive.new" "$archive"
}

# attend STEP runs a step for the seconds allowed. It shows and packs the log as that grows.
attend() {
	: >"$logs/$1.log"
	timeout --kill-after 2 "$allowed" bash -uo pipefail -c "$1" >>"$logs/$1.log" 2>&1 &
	running=$!
	tail -n +1 -f -s 0.2 --pid "$running" "$logs/$1.log" &
	local display=$! ticks=0
	while kill -0 "$running" 2>/dev/null; do
		((ticks++ % 25)) || pack
		sleep 0.2
	done
	wait "$display"
	wait "$running"
}

finish() {
	if [[ $running ]]; then
		kill "$running" 2>/dev/null && wait "$running"
		echo "$step: interrupted" >>"$logs/summary.log"
	fi
	pack && echo "The logs are in $archive"
	rm -rf "$work"
}

(($#)) || set -- "${steps[@]}"
for step; do
	[[ " ${steps[*]} " == *" $step "* ]] || { echo "unknown step '$step' (valid: ${steps[*]})" >&2 && exit 2; }
done
[[ $minutes =~ ^[1-9][0-9]*$ ]] || { echo "MINUTES must be a whole number from 1, not '$minutes'" >&2 && exit 2; }
mkdir -p "${archive%/*}" && work=$(mktemp -d) || exit
bin=$work/bin logs=$work/gauntlet-check running='' failed=0 TMPDIR=$work
mkdir "$logs"
trap finish EXIT
trap 'exit 130' HUP INT PIPE TERM
tar -C "$work" -xf "$here/bin.tar.gz" || exit
# Gauntlet then finds the cuBLAS that came with this Python's PyTorch.
[[ $python == */* ]] && python=$(cd "${python%/*}" && pwd)/${python##*/} PATH=${python%/*}:$PATH
facts >"$logs/machine.log" 2>&1
# Stop at once, with the cause, if the GPU cannot be used.
timeout --foreground 60 "$bin/gauntlet" selftest --once --device "$device" Adam 2>&1 | tee "$logs/start.log" || exit

for step; do
	echo "== $step"
	start=$SECONDS allowed=$((limit[$step] * minutes / 9)) left=$((60 * minutes - SECONDS))
	allowed=$((allowed < left ? allowed : left))
	if ((allowed < 5)); then
		verdict="not run, for lack of time"
	else
		attend "$step"
		case $?,$step in
		0,*) verdict=passed ;;
		"$incomplete",*) verdict="not fully checked" ;;
		124,benchmark | 124,table2) verdict="not fully checked, out of time" ;;
		124,*) verdict="FAILED, out of time" failed=1 ;;
		*) verdict=FAILED failed=1 ;;
		esac
		running=''
	fi
	echo "$step: $verdict ($((SECONDS - start)) s)" >>"$logs/summary.log"
done
echo "== summary"
cat "$logs/summary.log"
exit "$failed"
