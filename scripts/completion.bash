# Completion of memtrace for bash-completion. Commands, options and values are read from --help.

# The words that an option takes, from the name of its value ("csv|db"), or else from the list
# that begins its description ("Of op and kernel", "auto, ptrace or uprobe").
_memtrace_choices() {
    local value=$1 description=$2
    if [[ $value == [[:lower:]]* ]]; then
        echo "${value//|/ }"
    else
        sed -nE 's/ \([^)]*\)|\[[^]]*\]//g
                 s/^(Of )?([a-z]+(, [a-z-]+)*) (and|or) ([a-z]+).*/\2 \5/p' <<<"$description" |
            tr -d ,
    fi
}

# A session is a folder, or a CSV of events.
_memtrace_sessions() {
    _filedir csv
}

_memtrace_value() {
    local option=$1 value=$2 description=$3 earlier=
    case $option=$value in
    -i=* | --input=*) _memtrace_sessions ;;
    *=DIR) _filedir -d ;;
    *=FILE | *=PATH) _filedir ;;
    *=PID) _pids ;;
    *)
        [[ $value == LIST && $cur == *,* ]] && earlier=${cur%,*},
        local choice
        for choice in $(_memtrace_choices "$value" "$description"); do
            [[ $earlier$choice == "$cur"* && ,$earlier != *,$choice,* ]] &&
                COMPREPLY+=("$earlier$choice")
        done
        ;;
    esac
}

# Completes the traced program's own command line, which begins at words[$1].
_memtrace_program() {
    # COMP_WORDS is also split at = and :, so its index is another.
    local IFS='' offset=0
    local before="${words[*]:0:$1}"
    while [[ $before ]] && ((offset < COMP_CWORD)); do
        before=${before#*"${COMP_WORDS[offset++]}"}
    done
    IFS=$' \t\n'
    _command_offset "$offset"
}

# The options begin at words[$2].
_memtrace_command() {
    local help=$1 first=$2 line name names=() i
    local -A values=() descriptions=()
    while IFS= read -r line; do
        [[ $line =~ ^\ \ ((-.),\ )?(--[a-z-]+)(=([^ ]+))?\ +(.*) ]] || continue
        names+=("${BASH_REMATCH[3]}")
        for name in "${BASH_REMATCH[3]}" ${BASH_REMATCH[2]:+"${BASH_REMATCH[2]}"}; do
            values[$name]=${BASH_REMATCH[5]}
            descriptions[$name]=${BASH_REMATCH[6]}
        done
    done <<<"$help"

    local usage=${help%%$'\n\n'*}
    if [[ $usage == *APP* ]]; then
        for ((i = first; i < cword; i++)); do
            if [[ ${words[i]} == -- || ${words[i]} != -* ]]; then
                [[ ${words[i]} == -- ]] && ((i++))
                _memtrace_program "$i"
                return
            fi
            [[ ${values[${words[i]}]-} ]] && ((i++))
        done
    fi

    if [[ $prev && ${values[$prev]-} ]]; then
        _memtrace_value "$prev" "${values[$prev]}" "${descriptions[$prev]}"
    elif [[ $cur != -* && $usage == *APP* ]]; then
        _memtrace_program "$cword"
    elif [[ $cur != -* && $usage == *BASE* ]]; then
        _memtrace_sessions
    else
        mapfile -t COMPREPLY < <(compgen -W "${names[*]}" -- "$cur")
    fi
}

_memtrace() {
    # shellcheck disable=SC2034 # _init_completion sets all of these
    local cur prev words cword split memtrace=${1/#\~\//$HOME/}
    _init_completion -s -n : || return
    local commands
    commands=$("$memtrace" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')
    if [[ $cword == 1 && $prev == "${words[0]}" || $cword == 2 && $prev == help ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$commands" -- "$cur")
        [[ ${#COMPREPLY[@]} != 0 || $prev == help ]] && return
    fi
    if [[ $cword != 1 && $'\n'$commands$'\n' == *$'\n'"${words[1]}"$'\n'* ]]; then
        _memtrace_command "$("$memtrace" help "${words[1]}" 2>/dev/null)" 2
    else
        _memtrace_command "$("$memtrace" help profile 2>/dev/null)" 1
        [[ $cword == 1 && $cur == -* && --version == "$cur"* ]] && COMPREPLY+=(--version)
    fi
}

complete -F _memtrace memtrace
