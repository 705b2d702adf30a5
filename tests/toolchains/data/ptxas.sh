# shellcheck shell=sh
# The body of a stand-in ptxas, which sets `version` and `max_ptx` and then reads this file.
: "${version:?}"
echo >>"${STAND_IN_STARTS:?}"
case $* in
--version) echo "Cuda compilation tools, release ${version%.*}, V$version" ;;
--help) echo "Allowed values for this option: 'compute_86','sm_100','sm_86','sm_90','sm_90a'." ;;
*/dev/null)
    echo "ptxas fatal : Unsupported .version 99.9; current version is '${max_ptx:?}'" >&2
    exit 255
    ;;
*) printf '\177ELF' ;;
esac
