"""Tables as people save them: the files behind FAQs, traces and exports."""
