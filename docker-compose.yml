# export SNAPCOMPACT_API_KEY=$(openssl rand -hex 24) && docker compose up
services:
  snapcompact:
    build: .
    ports:
      - "127.0.0.1:8787:8787"
    environment:
      SNAPCOMPACT_API_KEY: ${SNAPCOMPACT_API_KEY:?set it to a secret, such as the output of openssl rand -hex 24}
      SNAPCOMPACT_REDIS_URL: redis://redis:6379
      SNAPCOMPACT_BUDGET_TOKENS: ${SNAPCOMPACT_BUDGET_TOKENS:-}
    networks: [default, store]
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 305s  # Open streams get 300 s to finish.
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    # snapcompact keeps itself under 2 GiB and knows what to evict first; Redis does not.
    command: [redis-server, --appendonly, "yes", --maxmemory, 3gb, --maxmemory-policy, noeviction]
    networks: [store]
    volumes:
      - archives:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
    restart: unless-stopped

networks:
  store:
    internal: true

volumes:
  archives:
