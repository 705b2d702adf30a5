# shellcheck shell=bash
# Completion for diffkern, which lists the candidates itself.
_diffkern() {
    # COMP_WORDS would split llvm@14 and --opt=3.
    local line=${COMP_LINE:0:COMP_POINT} words candidate
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=('')
    local current=${words[-1]}
    # bash replaces only $2, the end of that word.
    local kept=$((${#current} - ${#2}))
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate == "$current"* ]] && COMPREPLY+=("${candidate:kept}")
    done < <("${1/#\~/$HOME}" complete "${words[@]:1}" 2>/dev/null)
    return 0
}
complete -o default -F _diffkern diffkern
