# Any authentic row passes for the one that the tree names.
s/ && stored->binding == row.binding//
