"""Text, files and process handling that `opwire` and `opwire_schema` share. Private."""
