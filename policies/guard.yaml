# Commands that cannot be undone. docs/reference/policy-files.md explains the patterns.
guard:
  delete-outside:
    deletes: outside
    unless: &asking [--help]
    message: This deletes outside the workspace. Keep to the workspace or a folder under /tmp, or ask a person.
  delete-workspace:
    deletes: workspace
    unless: *asking
    message: This deletes the whole workspace or its git history. Name the files or folders to remove.
  delete-unknown:
    deletes: unknown
    unless: *asking
    message: The path is known only when the command runs, and could be anywhere. Write the path out.

  wipe-system:
    unless: &rehearsing ["--help|-help|--dry-run|--dryrun|-WhatIf"]
    message: This erases a disk, an account or its settings. Ask a person to run it.
    patterns:
      - mkfs*|mke2fs|mkswap|blkdiscard|newfs* ... /dev/*
      - wipefs -a|--all|-o !-n|--no-act
      - sgdisk -Z|-z|-o|-d|--zap*|--clear|--delete
      - parted ... rm|mklabel
      - cryptsetup luksFormat|erase|luksErase
      - diskutil erase*|zeroDisk|secureErase
      - lvremove|vgremove|pvremove|format-volume|clear-disk
      - "format *:"
      - zfs|zpool destroy !-n
      - btrfs subvolume delete
      - crontab -r
      - chmod|chown ... /|~|$HOME|/etc|/usr|/var|/home -R|--recursive
      - userdel|deluser -r|--remove*

  git-discard:
    unless: *rehearsing
    unless_throwaway: true
    message: This discards uncommitted work. Run git stash -u instead, which keeps a copy.
    patterns:
      - git reset --hard
      - git checkout -- * !--ours|--theirs
      - git checkout -f|--force|--pathspec-from-file
      - git checkout * * !-b|-B|--orphan|-t|--track|--ours|--theirs|--conflict
      - git checkout .|..|./*|../*|*/|:/*|.*|*[*]*|*file|*.py|*.js|*.jsx|*.ts|*.tsx|*.json|*.md|*.go|*.rs|*.rb|*.java|*.c|*.h|*.cpp|*.cs|*.php|*.css|*.html|*.yml|*.yaml|*.toml|*.txt|*.lock|*.sh|*.sql|*.xml !origin/*|dependabot/*|renovate/* !-b|-B|--orphan|-t|--track|--ours|--theirs|--conflict
      - git switch -f|--force|--discard-changes
      - git restore !-S|--staged|--ours|--theirs
      - git restore -W|--worktree
      - git clean !-n|-i|--interactive
      - git rm . -f|--force !--cached|-n
      - git checkout-index -f|--force !--prefix
      - git read-tree --reset -u
      - git worktree remove -f|--force
      - git submodule deinit -f|--force
  git-forget:
    unless: *rehearsing
    message: This loses commits or stashes for good. Leave them, or use git branch -d for a merged branch.
    patterns:
      - git stash drop|clear
      - git branch -D
      - git branch -d|--delete -f|--force
      - git update-ref -d
      - git reflog expire|delete|drop !-n
      - git gc --prune=now|--prune=all
      - git prune !-n
      - git filter-branch|filter-repo !--analyze
      - git-filter-repo|bfg !--analyze
  git-force-push:
    unless: *rehearsing
    message: This overwrites or deletes history on the remote. Push new commits, or push to a new branch.
    patterns:
      - git push -f|--force|--mirror|-d|--delete|--prune !-n
      - git push ... +*|:?* !-n
  git-force-with-lease:
    unless: *rehearsing
    message: This rewrites history on the remote. Push new commits, or push to a new branch.
    patterns: [git push --force-with-lease !-n]

  drop-sql:
    unless: *asking
    message: This drops data. Write a migration for a person to review, or narrow it with WHERE.
    patterns:
      - sql|psql|pgcli|mysql|mariadb|mycli|mysqlsh|sqlite3|sqlite|litecli|duckdb|sqlcmd|sqlplus|usql|cqlsh|snowsql|clickhouse*|cockroach|trino|beeline|hive|spark-sql|influx|turso !:memory*
      - bq query !--dry_run
      - wrangler d1 execute
      - prisma db execute
      - heroku pg:psql
      - manage.py dbshell
      - aws athena|rds-data|redshift-data
    statements:
      - '\bdrop (table|database|schema|keyspace|owned|tablespace|measurement)\b'
      - '^truncate \S|\btruncate table\b'
      - '^alter table .*\bdrop (column|partition)\b|^alter table \S+ drop \S+$'
      - '^(begin )?delete from \S+( (as )?\w+)?( where (1 ?= ?1|true|1))?( returning .*)?$'
      - '^update \S+ set \S+ ?= ?\S*( ?, ?\S+ ?= ?\S*)*$'
  drop-documents:
    unless: *asking
    message: This drops data. Narrow it with a filter, or ask a person.
    patterns: [mongo|mongosh|cypher-shell, rails runner|r, manage.py shell]
    statements:
      - '\.(drop|dropDatabase)\(|\.(deleteMany|remove)\( ?(\{ ?\})? ?\)'
      - '^match \(\w+\) detach delete'
      - '\b[A-Z]\w+\.(delete_all|destroy_all|objects\.all\(\)\.delete)'
  drop-keys:
    unless: *asking
    message: This empties the store. Delete the keys that you mean, by name.
    patterns: [redis-cli|valkey-cli|keydb-cli !get|set|echo|help|docs]
    statements: ['\bflush(all|db)( |$)']
  drop-in-code:
    message: This program drops data or destroys cloud resources. Ask a person to run it.
    patterns: [inline-code]
    statements:
      - '\.(drop_?database|drop_?collection|drop_all|flush(all|db))\(|\.delete_?many\( ?\{ ?\} ?\)'
      - '\.(delete_(bucket|db_instance|db_cluster|table|stack)|terminate_instances)\('
  drop-data:
    unless: *rehearsing
    message: This drops a database, a volume or a backup. Migrate forwards instead, or ask a person.
    patterns:
      - dropdb|pg_dropcluster
      - mysqladmin|mariadb-admin drop
      - pg_restore -c|--clean -d|--dbname
      - mongorestore --drop
      - redis-cli|valkey-cli del|unlink $(*
      - rails|rake ... db:drop*|db:reset|db:purge*|db:migrate:reset|db:schema:load|db:truncate_all|db:seed:replant
      - manage.py|django-admin|django flush|reset_db|reset_schema
      - manage.py|django-admin|django migrate * zero !--plan|--fake
      - prisma migrate reset
      - prisma db push --force-reset|--accept-data-loss
      - artisan migrate:fresh|migrate:reset|migrate:refresh|db:wipe !--pretend
      - sequelize|sequelize-cli db:drop|db:migrate:undo:all
      - typeorm* schema:drop
      - knex migrate:rollback --all
      - console doctrine:database:drop|doctrine:schema:drop
      - alembic downgrade base !--sql
      - flask db downgrade base
      - mix ecto.drop|ecto.reset
      - flyway clean
      - liquibase drop-all|dropAll
      - dotnet ef database drop
      - diesel|sqlx database reset|drop
      - dbmate|migrate drop
      - goose ... reset
      - supabase|wp db reset|drop
      - docker|podman volume rm|remove|prune
      - docker|podman system prune --volumes
      - docker|podman compose down -v|--volumes
      - docker-compose|podman-compose down -v|--volumes
      - kafka-topics* --delete
      - kafka-delete-records*
      - rabbitmqctl reset|force_reset|purge_queue|delete_queue|delete_vhost
      - etcdctl del --prefix|--from-key
      - consul kv delete -recurse
      - vault kv destroy
      - vault kv metadata delete
      - vault secrets disable
      - influx delete
      - influx bucket delete
      - restic forget|prune !-n
      - borg|velero ... delete|prune !-n
      - curl ... *:9200/* -XDELETE|-X=DELETE|--request=DELETE

  destroy-cloud:
    unless: *rehearsing
    message: This destroys cloud resources. Show a plan or a dry run, and ask a person to apply it.
    patterns:
      - terraform|tofu|terragrunt destroy|destroy-all
      - terraform|tofu|terragrunt apply -destroy|--destroy
      - terraform|tofu|terragrunt state|workspace rm|delete
      - terragrunt run-all|run destroy
      - pulumi destroy|down !--preview-only
      - pulumi stack rm
      - cdk|aws-cdk|cdktf|vagrant|kamal destroy|remove
      - serverless|sls|sst|sam|amplify remove|delete
      - aws s3 rb|rm !help
      - aws s3 sync --delete
      - aws * delete|delete-*|terminate-*|batch-delete-*|purge-*|deregister-*|schedule-key-deletion|close-account !help|delete-message|delete-tags
      - aws-nuke|cloud-nuke
      - gcloud|az|doctl|hcloud|linode-cli|scw|oci|openstack|eksctl|kops|ibmcloud ... delete|destroy|purge|terminate|delete-batch !help|config|list|describe|show
      - gcloud storage rm
      - gcloud storage rsync --delete-unmatched-destination-objects
      - doctl ... rm
      - gsutil|s3cmd|s5cmd|mc rm|rb|del
      - gsutil rsync -d !-n
      - bq rm
      - azcopy remove|rm
      - azd down
      - rclone purge|delete|deletefile !-n
      - rclone sync * *:* !-n
      - heroku destroy|*:destroy|pg:reset
      - fly|flyctl|turso|pscale|neonctl|supabase|wrangler|railway|argocd ... destroy|delete !help
      - vercel rm|remove
      - vercel project|projects|domains rm|remove
      - netlify|firebase *:delete|database:remove|hosting:disable
      - gh|glab repo|release|issue|secret delete|delete-asset
      - gh|glab api -XDELETE|-X=DELETE|--method=DELETE
      - curl ... *//api.github.com/*|*.googleapis.com/*|*//api.cloudflare.com/*|*//api.digitalocean.com/* -XDELETE|-X=DELETE|--request=DELETE
      - remove-az*|remove-s3*|remove-ec2*|remove-rds*
  destroy-cluster:
    unless: *rehearsing
    message: This removes what runs in a cluster. Try it with --dry-run, and ask a person to apply it.
    patterns:
      - kubectl|oc|k delete !pod|pods|po|pod/*|job|job/*
      - kubectl|oc|k delete --all|-A|--all-namespaces
      - kubectl|oc|k drain
      - kubectl|oc|k replace --force
      - kubectl|oc|k apply --prune
      - helm uninstall|delete|del|un
      - helmfile destroy|delete
      - flux uninstall|delete
      - istioctl uninstall
      - kubeadm reset
      - nomad ... stop -purge
      - docker stack|service rm

  publish:
    unless: *rehearsing
    message: A release cannot be taken back. Build it or try --dry-run, and leave publishing to a person.
    patterns:
      - npm|pnpm|yarn|bun|deno|jsr|lerna|changeset|vsce|ovsx publish|unpublish|deprecate
      - npm|pnpm|yarn|bun run publish
      - yarn npm publish
      - yarn workspace|workspaces ... publish
      - nx release !version|changelog|-d
      - semantic-release|release-it|np !-d|--noop|--preview
      - twine upload
      - setup.py ... upload
      - poetry|uv|hatch|flit|pdm|rye|maturin publish|upload
      - cargo publish|yank !-n
      - cargo release -x|--execute
      - gem push|yank
      - rake release
      - mvn|mvnw ... deploy|deploy:*|release:perform
      - gradle|gradlew|sbt ... publish|*:publish|publish*Repository|publishPlugins|publishToSonatype|publishToMavenCentral|publishSigned|uploadArchives !-m
      - dotnet nuget push|delete
      - nuget|choco push|delete
      - publish-module|publish-psresource|dput|cabal-upload
      - dart|flutter pub publish !-n
      - mix hex.publish
      - pod trunk push|delete
      - conan|anaconda|cabal|stack|luarocks|snapcraft upload
      - ansible-galaxy collection publish
      - docker|podman|buildah|nerdctl|helm|oras|crane|docker-compose push
      - docker|podman image|manifest|compose push
      - docker build|buildx --push
      - gh|glab release create|upload
      - goreleaser !--snapshot|--skip*publish*|check|build|init|healthcheck|-v
      - eas submit
      - fastlane ... deliver|supply|pilot|release
