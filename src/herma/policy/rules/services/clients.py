"""Which programs are clients of a service, and how their command lines are shaped."""

# How many words deep the verb may lie. Past that, a word is the name of something.
VERB_FIRST = """
kubectl oc kubecolor k helm helmfile kapp kubeadm k0s k0sctl rke skaffold tilt devspace kustomizer tk timoni werf kops
eksctl kind clusterctl karmadactl istioctl calicoctl vcluster kubecfg kubectl-argo-rollouts virtctl talosctl
terraform tofu opentofu terragrunt tflocal cdk aws-cdk cdklocal cdktf sam serverless sls sst zappa chalice arc eb
sceptre stacker restic rustic borg borgmatic duplicacy bup bupstash tarsnap pgbackrest barman wal-g kubectl-cnpg
crane gcrane skopeo oras cosign chamber credstash pass passage gopass lpass secret-tool pg_probackup litestream
rabbitmqctl rabbitmqadmin rabbitmq-queues nodetool cbt kcadm couchbase-cli gam solr surge cf uaac bosh
swift azcopy s3cmd s4cmd s5cmd rclone ossutil coscli obsutil gdrive dbxcli bq zarf garden okteto
"""
NOUN_THEN_VERB = """
aws awslocal aliyun tccli gh glab tea hub lab bb jira acli linear argocd argo flux fluxctl tkn kn velero rancher k3d
linkerd cilium kumactl nomad consul etcdctl vault bao boundary waypoint pulumi esc terramate spacectl atmos juju
gsutil firebase firebase-tools b2 mc mcli kopia ceph rados rbd radosgw-admin gluster linode-cli linode lin hcloud
celery rq nats nsc pulsar-admin pulsarctl rpk kafkactl kaf kcctl influx influxdb3 influxctl dolt
heroku dokku vercel vc now netlify netlify-cli ntl railway render koyeb northflank porter convox qovery aptible clever
scalingo platform upsun terminus deployctl eas eas-cli expo amplify copilot ecs-cli faas-cli faas fission fn wsk kamal
op bw bws doppler infisical akeyless keepassxc-cli conjur berglas dcli keeper teller stripe twilio shopify auth0 okta
circleci travis buildkite-agent bk drone woodpecker-cli jenkins-cli sentry-cli datadog-ci dog amtool mimirtool
cortextool grafanactl gcx newrelic pd checkly algolia contentful sanity hasura nhost appwrite convex pocketbase tb
huggingface-cli hf kaggle wandb mlflow modal prefect airflow dagster temporal tctl cadence dvc lakectl regctl
cloudflared flarectl cli53 ngrok tailscale headscale dnscontrol fauna xata turso pscale neonctl neon upstash
"""
DEEP = """
gcloud az azd oci doctl ibmcloud bx openstack scw vultr-cli vultr exo civo upctl ionosctl ovhcloud yc stackit metal
nova cinder glance neutron designate heat cmk govc fly flyctl wrangler fastly akamai cfcli supabase atlas
mongocli ccloud confluent aiven avn databricks snow m365 sf sfdx jf jfrog cloudsmith harbor ticloud astra ecctl
opensearch-cli es-cli curator_cli pvesh pvesm pveum proxmox-backup-client hammer ipa samba-tool awx mgc
hadoop hdfs cockroach neo4j-admin yb-admin ybm tiup vtctldclient pgo patronictl rhoas rosa ocm wp occ
"""
MACHINES = """
vagrant virsh vboxmanage multipass limactl colima minikube lxc incus qm pct docker-machine vmrun prlctl tart utmctl
orb orbctl xl crc machinectl ddev lando
"""
"""What these delete is on this machine."""

FRAMEWORKS = """
rails rake hanami manage django-admin flask alembic aerich yoyo piccolo artisan sail console symfony drush phinx yii
spark cake ace prisma knex sequelize sequelize-cli typeorm typeorm-ts-node-commonjs typeorm-ts-node-esm drizzle-kit
mikro-orm db-migrate node-pg-migrate migrate-mongo graphile-migrate kysely flyway liquibase mix dotnet dotnet-ef diesel
sqlx sea-orm-cli goose migrate dbmate sqitch sql-migrate buffalo soda edgedb gel meteor bench sqlite-utils dbt rw
redwood blitz strapi payload medusa magento
"""
PUBLISHERS = """
npm pnpm yarn bun deno jsr lerna changeset changesets np release-it semantic-release nx rush twine poetry uv hatch
flit pdm rye maturin setup cargo cargo-release gem nuget mvn mvnw gradle gradlew sbt lein cabal stack dart flutter pod
vsce ovsx goreleaser conan anaconda ansible-galaxy choco snapcraft charmcraft luarocks rebar3 gleam buf ko
buildah apptainer singularity fastlane web-ext butler apm ollama pio haxelib cpan-upload dput gh-pages mkdocs xcrun
"""
OTHERS = """
security gpg gpg2 sops ansible-vault keyring kubeseal lxc-destroy nsenter nsupdate ldapdelete octodns-sync curator
kafka-topics kafka-consumer-groups kafka-delete-records kafka-acls kafka-configs kafka-storage kafka-server-stop
kafka-streams-application-reset dropdb dropuser pg_restore pg_dropcluster pg_resetwal mysqladmin mariadb-admin
mongorestore mongoimport mysqlimport postsuper memflush memcflush amqp-delete-queue duplicity tmutil snapper timeshift
certbot k3s k3s-uninstall microk8s crictl ctr gitlab-rake gitlab-ctl gitlab-backup svn p4 pg_dump pg_dumpall mysqldump
mariadb-dump aws-nuke cloud-nuke
"""
"""These three kinds do much else, so only their rows count, and no verb does by itself."""

ENGINES = "docker podman nerdctl finch docker-compose podman-compose"
SQL = """
psql pgcli mysql mariadb mycli mysqlsh sqlite sqlite3 litecli duckdb sqlcmd mssql-cli sqlplus clickhouse
clickhouse-client cqlsh ycqlsh ysqlsh snowsql trino presto beeline hive spark-sql impala-shell usql vsql db2 crash
"""
STORES = "redis-cli valkey-cli keydb-cli iredis mongo mongosh cypher-shell arangosh zkcli hbase"

SCRIPTS = frozenset(
    "manage artisan console yii spark cake ace rails rake occ magento setup prisma knex typeorm".split()
)
"""Those that are usually started through their interpreter."""

NAMES = frozenset(
    " ".join((VERB_FIRST, NOUN_THEN_VERB, DEEP, MACHINES, FRAMEWORKS, PUBLISHERS, OTHERS, ENGINES, SQL, STORES)).split()
)
SCRIPT_FILES = (
    *(f"{name}.sh" for name in NAMES if name.startswith(("kafka-", "k3s-", "kcadm", "zkcli"))),
    *("manage.py", "setup.py", "django-admin.py"),
)


def listed_name(name: str) -> str:
    """`kafka-topics.sh` is `kafka-topics`, and `psql-16` is `psql`."""
    return name if name in NAMES else name.partition(".")[0].rstrip("0123456789-")
