"""Workers on any number of hosts, their devices, and the leases under which runs hold them."""
