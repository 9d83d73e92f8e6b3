# shellcheck shell=bash
# Completes lockstep's commands and flags from its own --help, and anything else as a file.
_lockstep() {
  local program=${1/#\~\//$HOME/} words=''
  if ((COMP_CWORD == 1)); then
    words=$("$program" --help 2>/dev/null | sed -En 's/^  ([a-z]+) .*/\1/p')
  elif [[ $2 == -* ]]; then
    local commands=("${COMP_WORDS[1]}") command
    [[ ${COMP_WORDS[1]} != plan && ${COMP_WORDS[1]} != sweep ]] || commands+=(train)
    words=$(for command in "${commands[@]}"; do "$program" "$command" --help 2>/dev/null; done |
      grep -E '^( {1,10}-|usage:)' | grep -oE -- '--[a-z][a-z0-9_]*-?' | grep -v -- '-$' | sort -u)
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _lockstep lockstep
