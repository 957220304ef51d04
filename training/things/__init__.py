"""Training the network that sees a small thing on or beside a figure."""
