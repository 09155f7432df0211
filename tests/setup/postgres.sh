# shellcheck shell=bash
# Finds or gets Postgres, and starts a throwaway cluster.

find_postgres() {
  local folder
  for folder in "$(pg_config --bindir 2>/dev/null)" "$(dirname "$(command -v initdb)")" \
    /usr/lib/postgresql/*/bin "$CACHE/postgres/bin" "$CACHE"/debian/usr/lib/postgresql/*/bin; do
    if [[ -x $folder/initdb ]]; then
      export TOOLGATE_TEST_POSTGRES_BIN="$folder"
      return 0
    fi
  done
  return 1
}

need_postgres() {
  find_postgres && return
  from_debian postgresql || from_conda postgres postgresql || { unpack_debian postgresql && use_unpacked; } || true
  find_postgres || fail "Postgres is needed; install it so that initdb or pg_config is on PATH"
}

# Postgres refuses to run as root.
as_postgres_owner() {
  local program="$TOOLGATE_TEST_POSTGRES_BIN/$1"
  shift
  if [[ $EUID == 0 ]]; then
    (cd / && setpriv --reuid=65534 --regid=65534 --clear-groups "$program" "$@")
  else
    "$program" "$@"
  fi
}

stop_postgres() {
  as_postgres_owner pg_ctl --pgdata "$CLUSTER/data" --mode immediate --silent stop
  rm -rf "$CLUSTER"
}

# Sets CLUSTER_URL. The cluster has only a Unix socket, in a private folder. Arguments go to the server.
start_postgres() {
  CLUSTER=$(mktemp -d /tmp/toolgate-postgres.XXXXXX)
  [[ $EUID != 0 ]] || chown 65534:65534 "$CLUSTER"
  at_exit stop_postgres
  as_postgres_owner initdb --pgdata "$CLUSTER/data" --username toolgate --auth trust --encoding UTF8 --no-locale --no-sync >/dev/null
  as_postgres_owner pg_ctl --pgdata "$CLUSTER/data" --log "$CLUSTER/log" --silent --wait \
    --options "-c listen_addresses= -k $CLUSTER $*" start
  export CLUSTER_URL="postgres://toolgate@localhost/postgres?host=$CLUSTER"
}
