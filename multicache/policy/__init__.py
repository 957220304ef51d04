"""What to serve and what to judge. Nothing here knows a modality, a store or a clock."""
