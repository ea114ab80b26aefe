"""Where the API server would listen, told without loading it."""

from herma.config.loading import Config
from herma.config.variables import switch


def api_host(config: Config) -> str | None:
    """None when the API server is off."""
    if not switch("API_SERVER_ENABLED", config.variable("API_SERVER_ENABLED")):
        return None
    return (config.variable("API_SERVER_HOST") or "").strip().strip("[]").lower() or "127.0.0.1"
