"""The codec generator. Its interface is the `opwire-schema` command."""
