# Completion for diffkern, which lists the candidates itself.
function __diffkern_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] complete $words[2..] "$current" 2>/dev/null
end
complete -c diffkern -a '(__diffkern_candidates)'
