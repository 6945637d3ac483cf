"""Natural groups of vertices, whatever their sizes and wherever balance put them in the tree."""
