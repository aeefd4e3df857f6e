# A Docker engine of the tests' own, and an image made without an image registry.
apt_install docker.io debootstrap

engine=$TOOLS/docker
export DOCKER_HOST=unix://$engine/docker.sock
if ! docker info >/dev/null 2>&1; then
    mkdir -p "$engine"
    echo '{}' >"$engine/daemon.json"
    dockerd --config-file "$engine/daemon.json" --data-root "$engine/data" --exec-root "$engine/exec" \
        --pidfile "$engine/pid" -H "$DOCKER_HOST" \
        --iptables=false --ip6tables=false --bridge=none --ip-forward=false --ip-masq=false \
        </dev/null >"$engine/log" 2>&1 &
    on_exit "kill $! && wait $!"
    timeout 60 sh -c 'until docker info >/dev/null 2>&1; do sleep 0.2; done' || { cat "$engine/log"; exit 1; }
fi

image=loopd-test:$(cat "$TOOLS/agents/pins" .ci/steps/20-docker.sh | sha256sum | cut -c1-12)
if ! docker image inspect "$image" >/dev/null 2>&1; then
    image_root=$(mktemp -d)
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
    debootstrap --variant=minbase --include=ca-certificates,curl,git,python3,ripgrep,socat bookworm "$image_root" "$mirror" \
        >"$engine/debootstrap.log"
    cp -L "$(command -v node)" "$image_root/usr/local/bin/node"
    tar -c -C "$image_root" . -C "$TOOLS" agents |
        docker import --change 'ENV PATH=/agents/node_modules/.bin:/usr/local/bin:/usr/bin:/bin' - "$image"
    rm -rf --one-file-system "$image_root"
fi
docker tag "$image" loopd-test
