"""What MIOpen's warnings and errors mean. The knowledge is in known.toml."""
