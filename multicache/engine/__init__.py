"""What carries out the policy: lookups, writes, shared model calls and upkeep."""
