"""What the common verbs do not tell, for each client. `patterns` describes the rows; `;` or a new line ends one."""

from herma.policy.rules.services.rules import (
    DELETES,
    DELETES_VOLUME,
    DISRUPTS,
    ERASES_DATA,
    ESCAPES,
    PRINTS_SECRET,
    PUBLISHES,
    STOPS_CONTAINER,
    UNREVIEWED,
)

_KUBECTL = "kubectl oc kubecolor k"
_TERRAFORM = "terraform tofu opentofu terragrunt tflocal"
_AWS = "aws awslocal"
_FIREBASE = "firebase firebase-tools"
_NETLIFY = "netlify netlify-cli ntl"
_NODE = "npm pnpm yarn bun"
_YES = "--yes|-y"

REHEARSALS = {
    _AWS: "--generate-cli-skeleton; * * help; * help",
    "rclone s3cmd restic rustic borg borgmatic cargo duplicity pg_resetwal np": "-n",
    "gsutil": "rsync -n",
    "mc mcli": "--fake",
    "pulumi": "--preview-only",
    "hatch release-it semantic-release": "-d",
    "gradle gradlew": "-m",
    "rails rake": "-T|--tasks|-D|--describe|-n",
    "manage django-admin": "--plan",
    "alembic flask": "--sql",
    "console symfony": "--dump-sql !--force",
    "goreleaser": "--snapshot; --skip-publish; --skip=*publish*",
    "pg_restore": "-l|--list; !-d|--dbname",
    "kafka-consumer-groups": "--reset-offsets !--execute",
    "ldapdelete": "-n",
    "gcloud": "topic",
}
"""Dry runs that are spelled in the tool's own way."""

OWN_FILES = {
    "*": "plugin|plugins|extension|extensions|components|completion|autocomplete|telemetry|krew",
    _KUBECTL: "config",
    "gh glab": "alias|config|ext; config clear-cache; codespace|cs stop",
    "gcloud": "config|auth|emulators; alpha|beta emulators",
    "az": "config|cache|bicep; account clear",
    "doctl pscale": "auth",
    "hcloud nats confluent argocd talosctl kafkactl okteto": "context",
    "vboxmanage": "extpack",
    "mc mcli": "alias|config",
    "hf huggingface-cli": "cache|delete-cache",
    "rclone": "config",
    "kopia": "cache",
    "pulumi": "config|package|policy",
    "dvc": "remove|remote|exp|cache|queue",
    "dolt": "reset|rm|remote|stash",
    "minikube": "cache|image|addons",
    "vagrant": "box",
    "lxc incus": "remote|alias",
    "wp": "cache|transient|rewrite|package",
    "amplify": "remove",
    "sf sfdx": "alias|config",
}
"""Subcommands whose deleting verbs touch only the client's own settings and caches."""

_DELETES = {
    _KUBECTL: """replace --force; apply --prune; apply --force; adm prune; rollout undo; certificate deny
        patch -p|--patch=*"finalizers":null*|*"finalizers":[]*|*/metadata/finalizers*""",
    "helm": "un; rollback; upgrade --force",
    "kustomizer kapp": "app-group delete",
    "tilt devspace okteto kamal azd sst pulumi garden": "down|cleanup",
    "argocd": "app rollback; app sync --prune; app sync --force; app sync --replace; proj role delete*",
    "velero": "backup-location|snapshot-location delete",
    "talosctl": "etcd remove-member|leave",
    "okteto": "namespace|preview delete|destroy",
    "rancher linode-cli linode lin": "* * delete|rm|revoke",
    "vcluster": "platform delete",
    "ko apptainer singularity": "delete",
    "pio": "account|org|team destroy|remove; access revoke",
    _TERRAFORM: """apply --destroy; apply --replace; state rm|push; workspace|env delete; taint; force-unlock
        run-all|run|stack destroy; run-all|run apply --destroy; stack run destroy; backend delete""",
    "pulumi": "dn; state delete; stack import",
    "terramate atmos": ".. destroy",
    "sceptre": "launch --prune",
    _AWS: """route53 change-resource-record-sets --change-batch=*"delete"*|*action=delete*; ec2 release-*
        ec2 cancel-spot-fleet-requests; kms disable-key; organizations close-account|leave-organization
        dynamodb batch-write-item --request-items=*deleterequest*
        s3api put-bucket-versioning --versioning-configuration=*suspended*
        cloudfront create-invalidation --paths=*/**; rds backtrack-db-cluster; cloudtrail stop-logging""",
    "gcloud": """.. backups restore; sql instances restore-backup; services disable; billing projects unlink
        .. versions disable; dns record-sets import --delete-all-existing; .. invalidate-cdn-cache
        .. abandon-instances""",
    "az": """deployment .. create --mode=complete; account subscription cancel; .. regenerate-key
        .. keys renew|regenerate""",
    "bq": "load|query --replace; cp -f|--force",
    _FIREBASE: """hosting disable; hosting channel|sites delete; functions secrets destroy|prune; database set /
        functions config unset""",
    "heroku dokku": """config unset; pg backups restore|delete; pg copy|push; pg credentials destroy
        * * destroy|delete|remove""",
    "fly flyctl supabase scalingo": "secrets|env unset; env-unset; ips release",
    _NETLIFY: "env unset; api delete*",
    "railway": "down",
    "doctl": "registry garbage-collection start",
    "vercel vc now": "* * rm|remove",
    "eas eas-cli": "* * delete",
    "twilio": ".. remove",
    "stripe": "* cancel; * * delete",
    "gh": "repo archive; repo * delete; repo sync --force; pr close -d|--delete-branch; project item-delete",
    "glab": "repo archive; * * delete",
    "vault bao": """secrets|auth|audit disable; kv metadata delete; operator seal; operator raft remove-peer
        operator raft snapshot restore; plugin deregister""",
    "consul": "leave|force-leave; acl * delete; snapshot restore; operator raft remove-peer",
    "nomad": "system gc; acl * delete; operator snapshot restore",
    "etcdctl": "compact|compaction",
    "op doppler infisical": "* * delete|revoke",
    "restic rustic": "key remove",
    "borg": "compact; recreate",
    "kopia": "maintenance run --safety=none",
    "barman pgbackrest": "restore|recover --delta",
    "duplicity": "remove-*|cleanup --force",
    "tarsnap": "-d; --nuke",
    "govc": "*.destroy|*.remove|*.rm",
    "aws-nuke": "--no-dry-run",
    "cloud-nuke": "aws|gcp",
    "tmutil snapper": "delete*|rm|remove|thinlocalsnapshots",
    "timeshift": "--delete|--delete-all|--restore",
    "dvc": "gc -c|--cloud",
    "rclone": "cleanup|dedupe; backend cleanup*",
    "azcopy": "--delete-destination=true",
    "mc mcli": "admin * rm|remove|rb; ilm rule rm|remove",
    "b2": "* * delete",
    "ceph": "osd pool delete|rm; fs volume|subvolume rm; osd crush remove|rm; orch * rm",
    "hadoop hdfs": "--rm|--rmr|--expunge|--format|--deletesnapshot",
    "kafka-topics kafka-consumer-groups kafka-acls": "--delete|--delete-offsets|--remove|--reset-offsets",
    "kafka-delete-records kafka-streams-application-reset": "--offset-json-file|--application-id",
    "ldapdelete amqp-delete-queue curator": "*; -q|-f",
    "kafka-storage": "format",
    "nats": "* * rm|del|purge; stream rmm",
    "rpk": "topic trim*; * * delete",
    "pulsar-admin pulsarctl": "* clear-backlog|unsubscribe",
    "celery": "amqp queue.purge|queue.delete",
    "postsuper": "-d",
    "airflow": "db clean|downgrade",
    "temporal tctl": "operator * delete",
    "mlflow": "gc",
    "modal": "* * delete",
    "sentry-cli": "* * * delete",
    "shopify contentful sanity algolia auth0 appwrite newrelic": "* * delete",
    "cloudflared": "tunnel cleanup; tunnel route * delete",
    "cli53": "rrdelete|rrpurge; import --replace",
    "certbot": "delete|revoke|unregister",
    "crane gcrane": "gc",
    "cosign": "clean",
    _NODE: "unpublish|deprecate; dist-tag|owner|team|org rm|remove|destroy; token|access revoke; npm tag remove",
    "cargo gem": "yank !--undo; owner --remove|-r",
    "dotnet": "nuget delete",
    "nuget": "delete",
    "pod": "trunk delete|deprecate",
    "mix": "hex.retire; hex.publish --revert",
    "vsce apm pio": "unpublish; pkg unpublish",
    "anaconda": "remove",
    "conan": "remove -r|--remote",
    "security": "delete-*",
    "keyring": "del",
    "gpg gpg2": """--delete-secret-keys|--delete-secret-key
        --delete-secret-and-public-key|--delete-secret-and-public-keys""",
    "k3s-uninstall": "!--version",
    "microk8s": "reset",
    "gitlab-ctl gitlab-backup": "cleanse|uninstall|restore",
    "svn": "delete|del|rm|remove *://*",
    "p4": "obliterate -y",
}
_DISRUPTS = {
    _KUBECTL: """scale --replicas=0; rollout restart; adm drain; cordon; taint .. noexecute
        patch -p|--patch=*"replicas":0*""",
    _AWS: """ecs update-service --desired-count=0; autoscaling * --desired-capacity=0; autoscaling * --max-size=0
        lambda put-function-concurrency --reserved-concurrent-executions=0""",
    "gcloud": ".. resize --num-nodes|--size=0",
    "az": ".. scale --node-count|--new-capacity=0",
    "doctl": "compute droplet-action power-off|power-cycle|rebuild",
    "hcloud linode-cli openstack": "server|linodes rebuild",
    "heroku dokku": "ps scale .. *=0; scale .. *=0; maintenance on; pg killall",
    "fly flyctl": "scale count 0",
    "nomad": "job scale .. 0",
    "celery": "control shutdown",
    "tailscale": "down|logout",
    "mysqladmin mariadb-admin": ".. shutdown|kill",
    "kafka-server-stop": "!--version",
    "gitlab-ctl microk8s": "stop|restart|kill",
}
_UNREVIEWED = {
    _TERRAFORM: ".. apply --auto-approve; .. apply --terragrunt-non-interactive|--non-interactive",
    "cdktf atmos terramate": ".. deploy|apply --auto-approve",
    "pulumi": f"up|update {_YES}|--skip-preview|-f",
    "octodns-sync": "--doit --force",
}
_ERASES_DATA = {
    "rails rake gitlab-rake hanami": """.. db drop|reset|purge|truncate_all|rollback|setup
        .. db migrate reset|down|redo
        .. db schema|structure load; .. db seed replant; .. db migrate version=0; .. gitlab setup""",
    "manage django-admin": "flush|reset_db|reset_schema|drop_test_database; migrate * zero",
    "flask": "db downgrade|drop*|reset; drop*|reset-db|reset_db",
    "alembic aerich": "downgrade",
    "yoyo piccolo": "rollback|reapply; migrations backwards",
    "artisan sail ace spark": """.. migrate|migration fresh|refresh|reset|rollback; .. db wipe|truncate
        .. queue clear|flush; .. model prune; .. horizon clear""",
    "console symfony": """.. doctrine|d database|schema|d|s drop|d; .. doctrine|d fixtures|f load|l !--append
        .. doctrine schema update --force; .. doctrine migrations migrate first|prev|0
        .. doctrine migrations execute --down""",
    "drush": "sql-drop|site-install|si|sql-sync|sql-create; sql drop|sync|create; site install; entity delete",
    "phinx cake": "rollback; migrations rollback",
    "yii": "migrate/fresh|migrate/down|migrate/redo",
    "magento": "setup uninstall|rollback",
    "wp": "db clean|import",
    "prisma rw redwood blitz": ".. migrate reset; .. db push --force-reset|--accept-data-loss",
    "knex kysely": "migrate rollback|down",
    "sequelize sequelize-cli": "db drop; db migrate|seed undo",
    "typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm mikro-orm payload medusa": """
        schema drop|fresh; migration|migrate revert|down|fresh|reset|refresh; db rollback""",
    "drizzle-kit": "drop; push --force",
    "db-migrate node-pg-migrate migrate-mongo graphile-migrate migrate dbmate sql-migrate sqitch": """
        down|drop|reset|redo|rollback|revert|rebase; db drop""",
    "goose": ".. down|down-to|reset|redo !create",
    "flyway": ".. clean|undo",
    "liquibase": "dropall|drop-all; rollback* !*sql",
    "mvn mvnw": ".. flyway clean|undo; .. liquibase dropall|rollback",
    "gradle gradlew": ".. flywayclean|flywayundo|dropall|liquibasedropall",
    "mix": ".. ecto.drop*|ecto.reset*|ecto.rollback*|ash.reset|ash_postgres.drop",
    "dotnet": "ef database drop; ef database update 0",
    "dotnet-ef": "database drop; database update 0",
    "diesel sqlx sea-orm-cli": "database|db drop|reset; migration|migrate revert|redo|fresh|refresh|reset|down",
    "buffalo soda": ".. drop|reset; .. migrate down",
    "edgedb gel": "database|branch|instance drop|wipe|destroy",
    "atlas": "schema clean; schema apply --auto-approve; migrate down",
    "hasura": "migrate apply --down",
    "supabase": "stop --no-backup; migration down",
    "convex": "import --replace|--replace-all",
    "meteor": "reset",
    "bench": "drop-site|reinstall|restore",
    "strapi": "import|transfer --force",
    "sqlite-utils": "drop-table|drop-view; insert --truncate",
    "dropdb dropuser pg_dropcluster pg_resetwal memflush memcflush": "*; --servers",
    "pg_restore": "--clean|-c",
    "mysqladmin mariadb-admin": ".. drop",
    "mysqlimport": "--delete|-d",
    "mongorestore mongoimport": "--drop; --mode=delete",
    "neo4j-admin": ".. load|restore --overwrite-destination|--force",
    "nodetool": "clearsnapshot|removenode|assassinate|truncatehints",
}
_DELETES_VOLUME = {
    "vboxmanage": "closemedium --delete; snapshot * delete|restore",
    "virsh": "vol-wipe; snapshot-revert",
    "vmrun": "deletevm|deletesnapshot",
    "vagrant": "snapshot restore",
    "qm pct": "rollback|delsnapshot",
    "lxc incus": "storage volume delete",
    "lxc-destroy": "!--version",
}
_STOPS_CONTAINER = {
    "crictl": "stop|stopp; rm|rmp -f|--force",
    "ctr": "task|tasks|t kill",
    "vboxmanage": "controlvm * poweroff|reset|reboot|shutdown|acpipowerbutton",
    "vagrant": "reload",
}
_ESCAPES = {
    _KUBECTL: """run --privileged; debug node/*; debug --profile=sysadmin
        run --overrides=*"privileged":true*|*"hostpid":true*""",
    "nsenter": "-t|--target=1",
    "ctr": "run --privileged",
    "lxc incus": ".. security.privileged=true; .. security.privileged true; config device add .. source=/",
}
_PUBLISHES = {
    _NODE: """publish; npm publish; workspace * publish; workspace * npm publish; access public
        access set status=public""",
    "deno jsr lerna changeset changesets rush vsce ovsx apm": "publish",
    "poetry uv hatch flit pdm rye maturin cargo gleam": "publish",
    "cargo cargo-release": "+* publish; release --execute|-x; workspaces|ws publish",
    "np release-it": "!--version|-v|--preview|--no-publish|--changelog|--release-version",
    "semantic-release": "!--version|-v|--noop|--print !version|changelog|generate-config",
    "nx": "release publish; release --yes",
    "twine maturin cabal stack conan anaconda snapcraft charmcraft luarocks": "upload",
    "setup": ".. upload",
    "gem nuget choco buf ollama buildah apptainer singularity butler helm oras crane snapcraft": "push",
    "helm": "cm-push",
    "dotnet": "nuget push",
    "mvn mvnw": ".. deploy; .. release perform; .. jib build",
    "gradle gradlew": """.. publish|publishplugins|publishtosonatype|*tomavencentral*|publishall*
        .. uploadarchives|jib|closeandrelease*""",
    "sbt": ".. publish|publishsigned|sonatyperelease|sonatypebundlerelease|ci-release",
    "lein": "deploy|release",
    "rake": "release",
    "mix": "hex.publish",
    "rebar3": "hex publish",
    "dart flutter": "pub publish",
    "pod": "trunk|repo push",
    "goreleaser": "release|publish; --clean !build",
    "ansible-galaxy": "collection publish",
    "ko": "publish !--local|-L",
    "skopeo": "copy|sync * docker://*",
    "fastlane": "deliver|supply|release|upload_to_*; pilot upload; ios|android release",
    "web-ext": "sign",
    "pio": "pkg publish",
    "haxelib": "submit",
    "cpan-upload dput": "*",
    "xcrun": "altool --upload-app",
    "eas eas-cli": "submit",
    "hf huggingface-cli": "upload|upload-large-folder !--private",
    "kaggle": "datasets create --public|-u",
    "gh glab": """release create|new !--draft|-d; release edit --draft=false; repo edit|update --visibility=public
        repo create --public; gist create --public|-p""",
    "hub": "release create",
    _AWS: """s3|s3api * --acl=public-*; s3|s3api * --grants|--grant-read=*allusers*; ecr-public put-image
        s3api put-bucket-policy --policy=*"principal":"*"*|*"aws":"*"* --policy=*"allow"*
        s3api|s3control put-public-access-block --public-access-block-configuration=*false*
        rds modify-db-* --values-to-add=all; ec2 modify-snapshot-attribute --group-names=all
        ec2 modify-image-attribute --launch-permission=*all*""",
    "gsutil": """iam ch .. allusers|allauthenticatedusers !-d; acl|defacl ch -u|-g=allusers*|all:*
        acl|defacl set public-*; cp|rsync -a=public-*; pap set inherited|unspecified""",
    "gcloud": """storage .. add-iam-policy-binding --member=allusers|allauthenticatedusers
        storage --predefined-acl|--canned-acl=public*; storage --add-acl-grant=*allusers*
        storage --no-public-access-prevention""",
    "az": "storage container --public-access=blob|container; storage account --allow-blob-public-access=true",
    "s3cmd": "--acl-public|-P",
    "mc mcli": "anonymous|policy set public|download|upload",
    "b2": ".. allpublic",
    "rclone": "link !--unlink",
    "wrangler": "r2 bucket dev-url enable",
}
_PRINTS_SECRET = {
    _KUBECTL: """get secret|secrets|secret/*|secrets/* -o|--output=yaml|json|*.data*|*{.items}*|*-file*
        get secret,*|secrets,*|*,secret|*,secrets -o|--output=yaml|json
        get secret|secrets|secret/*|secrets/* --template=*.data*; config view --raw|--flatten; create token
        view-secret; whoami -t|--show-token; extract secret/*""",
    _AWS: """secretsmanager get-secret-value|batch-get-secret-value; ssm get-parameter* --with-decryption; kms decrypt
        configure export-credentials; configure get *secret*|*token*; iam create-access-key; sts get-session-token
        ec2 get-password-data; apigateway get-api-key* --include-value|--include-values""",
    "gcloud": """.. auth print-*; .. auth application-default print-access-token; .. secrets versions access
        services api-keys get-key-string; config config-helper""",
    "az": """keyvault secret show|download; account get-access-token; .. keys list; acr credential show
        .. show-connection-string; ad sp create-for-rbac; .. list-publishing-credentials|list-publishing-profiles""",
    "oci": "secrets secret-bundle get*",
    "vault bao": "kv get; read !sys/*|auth/*; unwrap; print token; token create",
    "op": """read; item get --reveal|--fields|--otp; item get --format=json; document get; get item
        inject !-o|--out-file""",
    "bw": "get password|item|totp|notes; list items; export",
    "bws": "secret get|list",
    "pass passage gopass": "show|cat *; otp * !insert|append; grep; */*",
    "lpass": "show|export",
    "keepassxc-cli": "show -s|--show-protected|-a; export",
    "dcli keeper": "password|p|secret|read|get|export",
    "doppler": "secrets get|download; secrets !--only-names !set|upload|delete|substitute|notes",
    "infisical": "export; secrets !set|delete|folders|generate-example-env",
    "chamber credstash berglas": "read|export|env|get|getall|access",
    "akeyless": "get-secret-value|get-dynamic-secret-value",
    "conjur": "variable get",
    "secret-tool": "lookup|search",
    "keyring": "get",
    "security": "find-generic-password|find-internet-password -w|-g; dump-keychain|export",
    "gpg gpg2": "--export-secret-keys|--export-secret-key|--export-secret-subkeys",
    "sops": "-d|--decrypt; decrypt",
    "ansible-vault": "view|decrypt",
    "kubeseal": "--recovery-unseal",
    "gh glab": "auth token; auth status --show-token|-t",
    "heroku": "auth token; config get; pg credentials url; redis credentials; config !set|unset|edit|add|remove",
    "fly flyctl": "auth token",
    _FIREBASE: "functions secrets access",
    "pulumi esc": "--show-secrets",
    "rclone": "config show|dump",
    "databricks": "secrets get-secret; auth token",
    "argocd": "admin initial-password",
}

ROWS = (
    (DELETES, _DELETES),
    (DISRUPTS, _DISRUPTS),
    (UNREVIEWED, _UNREVIEWED),
    (ERASES_DATA, _ERASES_DATA),
    (DELETES_VOLUME, _DELETES_VOLUME),
    (STOPS_CONTAINER, _STOPS_CONTAINER),
    (ESCAPES, _ESCAPES),
    (PUBLISHES, _PUBLISHES),
    (PRINTS_SECRET, _PRINTS_SECRET),
)
