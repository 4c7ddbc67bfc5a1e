"""One decoder per trajectory format. Each returns coordinates in nm and times in ps."""
