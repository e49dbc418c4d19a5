# shellcheck shell=bash
# Completes pudica's commands, options and choices from its own help, and key IDs from the daemon.
_pudica() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local -a command=("${COMP_WORDS[0]}")
  local word help words
  local list_commands='/^Subcommands:/,/^$/ s/^  \([a-z][a-z-]*\) .*/\1/p'

  # Only words that the help lists are passed on, so completing never carries a command out.
  help=$("${command[@]}" --help 2>/dev/null)
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if sed -n "$list_commands" <<<"$help" | grep -qxF -- "$word"; then
      command+=("$word")
      help=$("${command[@]}" --help 2>/dev/null)
    fi
  done

  if [[ $current == -* ]]; then
    words=$({ echo "$help" && "${command[0]}" --help; } | grep -E '^ +-' | grep -oE -- '--[a-z0-9-]+')
  elif [[ $previous =~ ^--(ca-)?key$ || ($previous == "${command[-1]}" && $help =~ Usage:.*\]\ \[?ID) ]]; then
    words=$("${command[0]}" --timeout 1 key list --json 2>/dev/null | grep -oP '"id": *"\K[\w.-]+')
  elif [[ $previous =~ ^--[a-z0-9-]+$ && $help =~ $previous\ ([a-z0-9-]+(\|[a-z0-9-]+)+) ]]; then
    words=${BASH_REMATCH[1]//|/ }
  else
    words=$(sed -n "$list_commands" <<<"$help")
  fi
  # shellcheck disable=SC2207  # No word holds a space, and zsh has no mapfile.
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _pudica pudica
