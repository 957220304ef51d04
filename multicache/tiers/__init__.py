"""Each process's indexes over the store's keys. They only nominate: the store is the truth."""
