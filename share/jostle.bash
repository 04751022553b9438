# shellcheck shell=bash
# Bash completion for jostle. Commands and options come from the program's own help.

_jostle() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} choices=
    if ((COMP_CWORD == 1)); then
        choices="$("$program" --help 2>/dev/null | sed -n 's/^  \([a-z]*\)  .*/\1/p') --help --version"
    elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" -- "* ]]; then
        case ${COMP_WORDS[COMP_CWORD - 1]}:$word in
        --placement:*) choices='free spread packed single cross-numa' ;;
        --perturb:*) choices='auto none calls' ;;
        *:-*) choices=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null |
            sed -n 's/^  \(--[a-z-]*\) .*/\1/p') ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _jostle jostle
