# Sourced before a `run:` worker. Every program on the PATH, and each in $LOOPD_PROGRAMS, gets a stand-in
# that notes the call and hands on to the real one. A note is a count of words, and then the words.
loopd_note() { printf '%s\0' "$#" "$@" >>"$LOOPD_HANDOFF/.commands"; }
loopd_run() { loopd_note "$@"; LOOPD_NOTED=$1 command "$@"; }

[ -d "$LOOPD_HANDOFF/.programs" ] || (
    mkdir "$LOOPD_HANDOFF/.new" && cd "$LOOPD_HANDOFF/.new" || exit
    cat >.stand-in <<END
#!/bin/sh
[ "\$LOOPD_NOTED" = "\${0##*/}" ] || printf '%s\\0' \$((\$# + 1)) "\${0##*/}" "\$@" >>'$LOOPD_HANDOFF/.commands'
unset LOOPD_NOTED; set -f; IFS=:
for loopd_folder in \$PATH; do
    loopd_real=\${loopd_folder:-.}/\${0##*/}
    [ ! -e "\$loopd_folder/.stand-in" ] && [ -f "\$loopd_real" ] && [ -x "\$loopd_real" ] && exec "\$loopd_real" "\$@"
done
echo "\${0##*/}: not found" >&2
exit 127
END
    IFS=:
    { printf '%s\n' $LOOPD_PROGRAMS; ls $PATH 2>/dev/null; } | grep -x '[[:alnum:]][[:alnum:]._+-]*' | sort -u |
        xargs -n 200 sh -c 'tee "$@" <.stand-in >/dev/null && chmod +x "$@"' sh && mv "$PWD" ../.programs
)
[ -x "$LOOPD_HANDOFF/.programs/sh" ] || { echo "No program runs from $LOOPD_HANDOFF. Set another TMPDIR." >&2; exit 126; }

# Aliases catch what passes no stand-in: builtins, and programs named by their path, which bash cannot alias.
for loopd_name in $LOOPD_ALIASES; do
    alias "$loopd_name=loopd_run $loopd_name" 2>/dev/null || loopd_note "$loopd_name"
done
unset LOOPD_PROGRAMS LOOPD_ALIASES
PATH=$LOOPD_HANDOFF/.programs:$PATH
