#compdef pudica
# Asks the completion for bash, which is installed beside this one.
local script=${functions_source[_pudica]:h:h:h}/bash-completion/completions/pudica
local ask='. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pudica; echo "${COMPREPLY[*]}"'
local -a found=($(bash -c $ask $script "${(@)words[1,CURRENT]}"))
compadd -a found || _files
