# Sourced before a `run:` worker, to note its commands. A note is a count of words, and then the words.
loopd_note() { printf '%s\0' "$#" "$@" >>"$LOOPD_HANDOFF/.commands"; }
loopd_run() { loopd_note "$@"; LOOPD_NOTED=$1 command "$@"; }

# A stand-in for every program on the PATH, and for each in $LOOPD_PROGRAMS.
[ -d "$LOOPD_HANDOFF/.programs" ] || (
    mkdir "$LOOPD_HANDOFF/.new" && cd "$LOOPD_HANDOFF/.new" || exit
    IFS=:
    { printf '%s\n' $LOOPD_PROGRAMS; ls $PATH 2>/dev/null; } | grep -x '[[:alnum:]][[:alnum:]._+-]*' | sort -u |
        xargs -n 200 sh -c 'tee "$@" <"$LOOPD_STAND_IN" >/dev/null && chmod +x "$@"' sh && mv "$PWD" ../.programs
)
if [ ! -x "$LOOPD_HANDOFF/.programs/sh" ]; then
    echo "No program can run from $LOOPD_HANDOFF. Give loopd another TMPDIR." >&2
    exit 126
fi

# Aliases catch what passes no stand-in: builtins, and programs named by their path, which bash cannot alias.
for loopd_name in $LOOPD_ALIASES; do
    alias "$loopd_name=loopd_run $loopd_name" 2>/dev/null || loopd_note "$loopd_name"
done
unset LOOPD_PROGRAMS LOOPD_ALIASES
PATH=$LOOPD_HANDOFF/.programs:$PATH
