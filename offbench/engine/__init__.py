"""The update loop, networks and distributions that algorithms share."""
