# shellcheck shell=sh
# The body of a stand-in clang, which sets `version` and then reads this file. It compiles nothing.
echo >>"${STAND_IN_STARTS:?}"
case $* in
--version) echo "Vendor clang version ${version:?}git (a development build)" ;;
*+help*) printf '  %s - Use it.\n' sm_60 sm_200 sm_90 ptx63 ptx112 >&2 ;;
*-fsyntax-only*) ;;
*) kill -SEGV $$ ;;
esac
