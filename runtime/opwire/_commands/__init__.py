"""The subcommands of `opwire`: arguments in, text out."""
