<?xml version="1.0" encoding="UTF-8"?>
<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" xml:lang="en">
  <siteinfo>
    <sitename>Workshop</sitename>
  </siteinfo>
  <page>
    <title>Rip saw</title>
    <ns>0</ns>
    <id>11</id>
    <revision>
      <id>901</id>
      <text>A '''rip saw''' cuts along the grain.

Its teeth work like a row of chisels.</text>
    </revision>
  </page>
  <page>
    <title>Talk:Rip saw</title>
    <ns>1</ns>
    <id>12</id>
    <revision>
      <id>902</id>
      <text>Should this be merged with [[Crosscut saw]]?</text>
    </revision>
  </page>
  <page>
    <title>Crosscut saw</title>
    <ns>0</ns>
    <id>13</id>
    <revision>
      <id>905</id>
      <text>A '''crosscut saw''' cuts across the grain.</text>
    </revision>
  </page>
  <page>
    <title>Kerf &amp; set</title>
    <ns>0</ns>
    <id>17</id>
    <revision>
      <id>911</id>
      <text>The '''kerf''' is the slot that a saw leaves.
Bending the teeth outward makes it wider than the blade.</text>
    </revision>
  </page>
</mediawiki>
