"""Reference mapping in gene space, from the expression profiles of the reference's metacells."""
