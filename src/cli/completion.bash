# shellcheck shell=bash
# Completion for nvsim. The build fills these tables at the end of the file, from the commands' own.
declare -g _nvsim_machines
declare -gA _nvsim_operands # by command: "TOPOLOGY LOG..."
declare -gA _nvsim_options  # by "COMMAND OPTION": its values, :text, :file or :folder; empty for a flag

# _nvsim_offer TYPED COMPGEN_OPTION...
_nvsim_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "${@:2}" -- "$1")
}

_nvsim_offer_paths() {
    compopt -o filenames 2>/dev/null
    _nvsim_offer "$@"
}

# _nvsim_offer_value TYPED VALUES. In a list, the last item is completed.
_nvsim_offer_value() {
    local last=${1##*,}
    case $2 in
    :file) _nvsim_offer_paths "$1" -f ;;
    :folder) _nvsim_offer_paths "$1" -d ;;
    :text | '') ;;
    *) _nvsim_offer "$last" -P "${1%"$last"}" -W "$2" ;;
    esac
}

# _nvsim_offer_parameters TYPED PROGRAM TOPOLOGY. They depend on the machine, so nvsim is asked.
_nvsim_offer_parameters() {
    local path
    [[ $1 != *=* ]] || return 0
    compopt -o nospace 2>/dev/null
    while IFS=, read -r path _; do
        [[ $path == path || $path != "$1"* ]] || COMPREPLY+=("$path=")
    done < <("$2" info "$3" --parameters --format csv 2>/dev/null </dev/null)
}

_nvsim() {
    # COMP_WORDS is also split at '=', which would tear settings and faults apart.
    local line=${COMP_LINE:0:COMP_POINT} words
    # shellcheck disable=SC2162 # a backslash keeps a space inside its word
    read -a words <<<"$line"
    [[ $line == *[^\\][[:space:]] ]] && words+=('')
    local typed=${words[-1]} command=${words[1]-} option='' operands=() word
    COMPREPLY=()
    if ((${#words[@]} == 2)) || [[ $command == help ]]; then
        _nvsim_offer "$typed" -W "${!_nvsim_operands[*]} --help --version"
        return
    fi

    for word in "${words[@]:2:${#words[@]}-3}"; do
        if [[ $option ]]; then
            option=''
        elif [[ $word != -* ]]; then
            operands+=("$word")
        elif [[ ${_nvsim_options["$command $word"]-} ]]; then
            option=$word
        fi
    done
    if [[ ! $option && $typed == --*=* ]]; then
        option=${typed%%=*} typed=${typed#*=}
    fi

    if [[ $option == --set ]]; then
        _nvsim_offer_parameters "$typed" "${words[0]}" "${operands[0]:-dgx_h100}"
    elif [[ $option ]]; then
        [[ $typed == *=* ]] || _nvsim_offer_value "$typed" "${_nvsim_options["$command $option"]-}"
    elif [[ $typed == -* ]]; then
        for word in "${!_nvsim_options[@]}" "$command --help"; do
            [[ $word != "$command --"* || ${word#* } != "$typed"* ]] || COMPREPLY+=("${word#* }")
        done
    else
        _nvsim_offer_paths "$typed" -f
        if ((${#operands[@]} == 0)) && [[ ${_nvsim_operands[$command]-} == *TOPOLOGY* ]]; then
            _nvsim_offer "$typed" -W "$_nvsim_machines"
        fi
    fi
}

complete -F _nvsim nvsim
