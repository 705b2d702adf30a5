#!/bin/sh
# Prints C source that holds each named file as a string: site/report.css is asset_report_css.
set -eu
for file in "$@"; do
    echo "const char asset_$(basename "$file" | tr '.-' '__')[] = {"
    od -An -v -to1 "$file" | sed "s/ \([0-7]*\)/'\\\\\1',/g"
    echo '0};'
done
