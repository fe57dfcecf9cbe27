<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-pagein">
    <comment>pagein recording</comment>
    <icon name="pagein"/>
    <glob pattern="*.pagein"/>
    <magic priority="60">
      <match type="string" offset="0" value="\x89pagein\n"/>
    </magic>
  </mime-type>
</mime-info>
