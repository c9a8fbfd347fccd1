# Claude Code beside the sidecar, working on the current directory:
#   export ANTHROPIC_API_KEY=... SNAPCOMPACT_API_KEY=$(openssl rand -hex 24)
#   docker compose -f path/to/examples/agent.compose.yml run --rm agent
services:
  snapcompact:
    build: ..
    environment:
      SNAPCOMPACT_API_KEY: ${SNAPCOMPACT_API_KEY:?set it to a secret}
      SNAPCOMPACT_BUDGET_TOKENS: ${SNAPCOMPACT_BUDGET_TOKENS:-}
    volumes:
      - archives:/data
    stop_grace_period: 305s

  agent:
    image: node:22
    user: node
    working_dir: /project
    volumes:
      - ${PWD}:/project
    entrypoint: [npx, --yes, "@anthropic-ai/claude-code"]
    environment:
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:?set it to your key}
      ANTHROPIC_BASE_URL: http://snapcompact:8787/anthropic
      ANTHROPIC_CUSTOM_HEADERS: "X-Snapcompact-Key: ${SNAPCOMPACT_API_KEY}"
    depends_on:
      snapcompact:
        condition: service_healthy
    stdin_open: true
    tty: true

volumes:
  archives:
