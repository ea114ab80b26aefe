# Herma's gateway in a container:  docker compose -f deploy/compose.yaml up --build -d
# It publishes no port and is given no engine socket. See docs/hosting.md.
name: herma
services:
  herma:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: herma
    image: herma
    command: [gateway, run]
    restart: unless-stopped
    user: "10001:10001"
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    pids_limit: 1024
    mem_limit: 4g
    tmpfs: ["/tmp:rw,exec,nosuid,nodev,mode=1777,size=1g"]
    volumes: ["state:/home/herma"]
volumes:
  state:
