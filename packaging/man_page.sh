#!/usr/bin/env bash
# Prints lockstep(1), made from the --help of the binary that is given.
set -euo pipefail
lockstep=$1

verbatim() {
  echo .nf
  sed 's/\\/\\e/g; s/-/\\-/g; s/^[.'\'']/\\\&&/'
  echo .fi
}

cat <<END
.TH LOCKSTEP 1 "" "$("$lockstep" --version)"
.SH NAME
lockstep \- fine-tune neural networks on clusters
.SH SYNOPSIS
END
"$lockstep" --help | verbatim
cat <<'END'
.SH DESCRIPTION
Lockstep takes Hugging Face Trainer's flags, DeepSpeed's configs and the Hub's models.
It is started once for each rank, and is one rank without a launcher.
The same command resumes a run that was stopped.
.SH EXIT STATUS
0 if it finished, 1 if the run failed, 2 for bad input, and 75 if it stopped and can be resumed.
.SH FILES
Under the prefix, the manual is in share/doc/lockstep,
and the Slurm and PBS templates are in share/lockstep/jobs.
END
for command in $("$lockstep" --help | sed -En 's/^  ([a-z]+) .*/\1/p'); do
  echo ".SH LOCKSTEP ${command^^}"
  "$lockstep" "$command" --help | verbatim
done
echo '.SH LOCKSTEP\-LAUNCH'
"$(dirname "$0")/../jobs/lockstep-launch" --help | verbatim
