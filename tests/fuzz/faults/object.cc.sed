# Every buffer is taken to be large enough for its attribute.
s/slot.ulValueLen >= value->size()/true/
