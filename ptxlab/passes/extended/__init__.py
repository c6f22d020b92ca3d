"""The passes that the chain `extended` runs after `all`."""
