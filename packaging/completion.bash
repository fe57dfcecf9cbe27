# shellcheck shell=bash
# Completes pagein's programs. The build appends the tables, which it makes from their --help.

# By command, as 'pagein report': its options.
declare -gA _pagein_options
# By command, or by command and option: the kind of word that follows, and then any choices.
declare -gA _pagein_takes

_pagein_offer() {
    local kind=${1%% *} choices=${1#* }
    case $kind in
        choice) mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$cur") ;;
        file) _filedir ;;
        folder) _filedir -d ;;
        host) _known_hosts_real -- "$cur" ;;
        pid) _pids ;;
    esac
}

_pagein() {
    # shellcheck disable=SC2034
    local cur prev words cword split
    _init_completion -s -n : || return

    local command=${words[0]##*/} options_ended='' word i
    for ((i = 1; i <= cword; i++)); do
        word=${words[i]}
        if [[ ${_pagein_takes[$command]} == *command && $options_ended ]] ||
            [[ ${_pagein_takes[$command]} == command && $word != -* ]]; then
            # Bash splits words at = and :, and _command_offset counts its words, not ours.
            local offset=0 typed=''
            for word in "${words[@]:0:i}"; do typed+=$word; done
            while [[ $typed && $offset -lt $COMP_CWORD ]]; do typed=${typed#"${COMP_WORDS[offset++]}"}; done
            _command_offset "$offset"
            return
        elif ((i == cword)); then
            break
        elif [[ $word == -- ]]; then
            options_ended=yes
        elif [[ $word == -* && ${_pagein_takes[$command $word]-} ]]; then
            ((i++))
        elif [[ ${_pagein_options[$command $word]-} ]]; then
            command+=" $word"
        fi
    done

    if [[ $prev == -* && ${_pagein_takes[$command $prev]-} ]]; then
        _pagein_offer "${_pagein_takes[$command $prev]}"
    elif [[ $cur == -* && ! $options_ended ]]; then
        _pagein_offer "choice ${_pagein_options[$command]}"
    else
        _pagein_offer "${_pagein_takes[$command]}"
    fi
}
