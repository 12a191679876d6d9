"""Workers, their protocol, and the transports that start them."""
