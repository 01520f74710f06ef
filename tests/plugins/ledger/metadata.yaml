name: ledger
desc: Has the shape of an AstrBot plugin, and notes each call that it gets
version: 1.2.0
