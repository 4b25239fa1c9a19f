# shellcheck shell=bash
# Completion for verbsim. The words come from the command's own help, so they are never out of date.
# The helpers share the local variables of _verbsim.

# _verbsim_rows HEADING ARG...: the first word of each row under such a heading, in what verbsim says.
_verbsim_rows() {
	"$verbsim" "${@:2}" 2>/dev/null |
		awk -v heading="^($1)" '/^[^ ]/ { is_on = $0 ~ heading } is_on && /^  [^ ]/ { print $1 }'
}

# _verbsim_offer WORD...: completes $part, which is the end of what the shell would replace.
_verbsim_offer() {
	local word whole
	for word; do
		[[ $word = "$part"* ]] || continue
		whole=${current%"$part"}$word
		COMPREPLY+=("${whole:${#kept}}")
	done
	[[ ${#COMPREPLY[@]} != 1 || ${COMPREPLY[0]} != *= ]] || compopt -o nospace 2>/dev/null
}

# _verbsim_offer_settings ROW...: for a list with commas. A row is KEY, KEY=EXAMPLE or KEY=A|B.
_verbsim_offer_settings() {
	local row choices keys=()
	part=${part##*,}
	for row; do
		if [[ $row = "${part%%=*}="*'|'* && $part = *=* ]]; then
			IFS='|' read -ra choices <<<"${row#*=}"
			part=${part#*=}
			_verbsim_offer "${choices[@]}"
			return
		fi
		keys+=("${row/=*/=}")
	done
	_verbsim_offer "${keys[@]}"
}

# _verbsim_offer_files -f|-d|-c
_verbsim_offer_files() {
	local names
	mapfile -t names < <(compgen "$1" -- "$part")
	compopt -o filenames 2>/dev/null
	_verbsim_offer "${names[@]}"
}

# _verbsim_offer_value NAME: for the value that the help calls so.
_verbsim_offer_value() {
	local rows
	case $1 in
	MODEL*)
		if [[ $part = *,* ]]; then
			mapfile -t rows < <(_verbsim_rows '' devices "${part%%,*}" | grep '=')
			_verbsim_offer_settings "${rows[@]}"
		else
			mapfile -t rows < <(_verbsim_rows Models run --help)
			_verbsim_offer "${rows[@]}"
		fi
		;;
	FAULT*)
		mapfile -t rows < <(_verbsim_rows 'Faults|Modifiers' run --help)
		_verbsim_offer_settings "${rows[@]}"
		;;
	KIND*)
		read -rd '' -a rows < <("$verbsim" run --help 2>/dev/null | sed -n '/^Findings/,/^$/{/^ /p}')
		_verbsim_offer "${rows[@]}"
		;;
	FILE) _verbsim_offer_files -f ;;
	*DIR/) [[ $part != */* ]] || _verbsim_offer_files -d ;;
	[a-z]*'|'*)
		IFS='|' read -ra rows <<<"$1"
		_verbsim_offer "${rows[@]}"
		;;
	esac
}

# _verbsim_offer_program INDEX: the program is that word, and the rest are its arguments.
_verbsim_offer_program() {
	if declare -F _command_offset >/dev/null; then
		_command_offset "${starts[$1]}"
	elif [ "$1" = "$last" ]; then
		_verbsim_offer_files -c
	else
		_verbsim_offer_files -f
	fi
}

# Moves $index past the -- that ends a pair's server, if that has been typed.
_verbsim_skip_to_client() {
	local next
	for ((next = index; next < last; next++)); do
		[ "${words[next]}" != -- ] || {
			index=$((next + 1))
			return
		}
	done
}

_verbsim_offer_argument() {
	local command=${words[1]} option value index hosts=()
	local -A value_of=([--help]='')
	while read -r option value; do
		value_of[$option]=$value
	done < <("$verbsim" "$command" --help 2>/dev/null | sed -nE 's/^  (--[a-z-]+( [^ ]+)?).*/\1/p')

	for ((index = 2; index < last; index++)); do
		option=${words[index]}
		if [[ $command = on ]] && ((index == 2)); then
			continue
		elif [[ $command = @(run|pair|hunt|on) && ($option = -- || $option != -*) ]]; then
			[ "$option" != -- ] || ((index++))
			[[ $command != pair && " ${words[*]:0:index} " != *' --pair '* ]] || _verbsim_skip_to_client
			_verbsim_offer_program $index
			return
		fi
		[[ $option != -* || -z ${value_of[$option]:-} ]] || ((index++))
	done

	if ((index > last)); then
		_verbsim_offer_value "${value_of[$option]}"
	elif [[ $current = --*=* ]]; then
		part=${current#*=}
		_verbsim_offer_value "${value_of[${current%%=*}]:-}"
	elif [[ $command = on && $last = 2 && $current != -* ]]; then
		[ ! -r "${HYDRA_HOST_FILE:-}" ] || mapfile -t hosts <"$HYDRA_HOST_FILE"
		_verbsim_offer "${hosts[@]}"
	elif [[ $command = @(run|pair|hunt|on) && $current = [!-]* ]]; then
		_verbsim_offer_program "$last"
	elif [[ $current = -* || $command = @(run|pair|hunt|stats|doctor) ]]; then
		_verbsim_offer "${!value_of[@]}"
	elif [ "$command" = fault ]; then
		_verbsim_offer_value FAULT
	elif [ "$last" = 2 ]; then
		_verbsim_offer_value MODEL
	fi
}

_verbsim() {
	local verbsim=${1/#\~\//$HOME/} line=${COMP_LINE:0:COMP_POINT} words=() starts=() index piece
	COMPREPLY=()

	# The shell also splits at = and :, which are parts of our words.
	for ((index = 0; index <= COMP_CWORD; index++)); do
		if [[ $index = 0 || $line = [[:blank:]]* ]]; then
			words+=('') starts+=("$index")
			line=${line#"${line%%[![:blank:]]*}"}
		fi
		piece=${line:0:${#COMP_WORDS[index]}}
		words[-1]+=$piece
		line=${line:${#piece}}
	done
	local last=$((${#words[@]} - 1)) current=${words[-1]} part=${words[-1]} commands
	local kept=${current%"$2"}

	if [ "$last" -gt 1 ]; then
		_verbsim_offer_argument
	else
		mapfile -t commands < <("$verbsim" --help 2>/dev/null |
			awk '$1 == "verbsim" && /^  / && !seen[$2]++ { print $2 }')
		_verbsim_offer "${commands[@]}" --help
	fi
	return 0
}

complete -F _verbsim verbsim
